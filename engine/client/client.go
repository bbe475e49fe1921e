// Package client is the Go SDK of the space engine. It and package engine are the only public packages.
//
// A failure that the engine reports is an [*engine.Error]: use [engine.CodeOf] and [engine.ReasonOf] to act on it,
// since its message may change. When the engine does not answer,
// the error matches [ErrUnreachable].
package client

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
	"unicode"

	"example.com/space/engine/lib/pki"
	"example.com/space/engine/lib/textfile"
)

// ErrUnreachable matches the errors of requests that the engine did not answer.
var ErrUnreachable = errors.New("the engine does not answer")

// Config says where an engine is.
type Config struct {
	// APIURL is the management listener, like http://127.0.0.1:7410.
	APIURL string
	// DataPlaneURL is the listener for streams and files, like http://127.0.0.1:7411.
	DataPlaneURL string
	// Token is the management API's bearer token. It is never sent to the data plane.
	Token string
	// CA is optional: the PEM of the CA of an engine that serves its own TLS. The client then trusts no other.
	CA string
	// HTTPClient is optional. Its Timeout would cut streams short: bound calls with their contexts.
	HTTPClient *http.Client
}

// Client talks to one engine. It is safe for concurrent use.
type Client struct {
	apiURL       string
	dataPlaneURL string
	token        string
	http         *http.Client
	// patience is how long waits and sessions keep retrying while the engine is unreachable.
	patience time.Duration
}

// New returns a client. It sends no request. Loopback URLs never go through a proxy.
func New(config Config) (*Client, error) {
	apiURL, err := baseURL("API", config.APIURL)
	if err != nil {
		return nil, err
	}
	dataPlaneURL, err := baseURL("data plane", config.DataPlaneURL)
	if err != nil {
		return nil, err
	}
	token := strings.TrimSpace(config.Token)
	if token == "" || strings.ContainsFunc(token, unicode.IsControl) {
		return nil, errors.New("the engine's token is empty or holds a control character: `space env` prints it")
	}
	httpClient := directToLoopback(config.HTTPClient)
	if httpClient.Transport, err = pki.Trusting(httpClient.Transport, config.CA); err != nil {
		return nil, err
	}
	return &Client{
		apiURL:       apiURL,
		dataPlaneURL: dataPlaneURL,
		token:        token,
		http:         httpClient,
		patience:     2 * time.Minute,
	}, nil
}

// FromEnv returns a client for SPACE_API_URL, SPACE_DATA_PLANE_URL, SPACE_API_TOKEN and the optional SPACE_CA_FILE,
// which `space env` prints.
func FromEnv() (*Client, error) {
	var missing []string
	get := func(name string) string {
		value := os.Getenv(name)
		if value == "" {
			missing = append(missing, name)
		}
		return value
	}
	config := Config{APIURL: get("SPACE_API_URL"), DataPlaneURL: get("SPACE_DATA_PLANE_URL"), Token: get("SPACE_API_TOKEN")}
	if missing != nil {
		return nil, fmt.Errorf("the environment lacks %s: run `eval \"$(space env)\"`", strings.Join(missing, ", "))
	}
	var err error
	if config.CA, err = CAFromEnv(); err != nil {
		return nil, err
	}
	return New(config)
}

// CAFromEnv returns the content of the file that SPACE_CA_FILE names, or "" if that is not set.
func CAFromEnv() (string, error) {
	path := os.Getenv("SPACE_CA_FILE")
	if path == "" {
		return "", nil
	}
	var ca string
	data, err := os.ReadFile(path)
	if err == nil {
		ca, err = textfile.Decode(data)
	}
	if err == nil && ca == "" {
		err = fmt.Errorf("%s is empty", path)
	}
	if err != nil {
		return "", fmt.Errorf("read SPACE_CA_FILE: %w: unset it, and run `eval \"$(space env)\"`", err)
	}
	return ca, nil
}

func baseURL(listener, text string) (string, error) {
	parsed, err := url.Parse(strings.TrimSpace(text))
	if err != nil || (parsed.Scheme != "http" && parsed.Scheme != "https") || parsed.Host == "" || parsed.RawQuery+parsed.Fragment != "" {
		return "", fmt.Errorf("the %s's URL %.200q is not of the form http://HOST:PORT: `space env` prints it", listener, text)
	}
	return strings.TrimRight(parsed.String(), "/"), nil
}

// directToLoopback returns a client like the given one that uses no proxy for this machine.
func directToLoopback(given *http.Client) *http.Client {
	var client http.Client
	if given != nil {
		client = *given
	}
	if client.Transport == nil {
		client.Transport = defaultTransport()
	}
	if transport, ok := client.Transport.(*http.Transport); ok && transport.Proxy != nil {
		direct := transport.Clone()
		direct.Proxy = func(request *http.Request) (*url.URL, error) {
			if host := request.URL.Hostname(); strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback() {
				return nil, nil
			}
			return transport.Proxy(request)
		}
		client.Transport = direct
	}
	return &client
}

func defaultTransport() *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		IdleConnTimeout:     time.Minute,
		MaxIdleConnsPerHost: 32,
		DisableCompression:  true,
	}
}
