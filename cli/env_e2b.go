package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"

	"example.com/space/cluster"
	"example.com/space/engine/client"
	"example.com/space/engine/e2bkey"
)

// e2bListener returns the E2B listener of the engine that config leads to, or nil if it is not known.
// `space env` never exports SPACE_E2B_URL, or it would outlast a change of engine and be sent the next one's token.
func e2bListener(config client.Config) (*url.URL, error) {
	address := strings.TrimRight(strings.TrimSpace(os.Getenv("SPACE_E2B_URL")), "/")
	if home, err := cluster.DefaultHome(); err == nil && address == "" {
		if apiURL, own := home.E2BListener(); apiURL == strings.TrimRight(config.APIURL, "/") {
			address = own
		}
	}
	if address == "" {
		return nil, nil
	}
	listener, err := url.Parse(address)
	if err != nil || listener.Scheme != "http" && listener.Scheme != "https" ||
		listener.Hostname() == "" || address != listener.Scheme+"://"+listener.Host {
		return nil, fmt.Errorf("SPACE_E2B_URL %.200q is not of the form http[s]://HOST[:PORT]: correct it, or unset it", address)
	}
	return listener, nil
}

// e2bVariables sets the key only together with every address, since an SDK sends it to E2B where one is missing.
func e2bVariables(listener *url.URL, token string) variables {
	var address, domain, key string
	if listener != nil {
		address, domain, key = listener.String(), listener.Host, e2bkey.Of(strings.TrimSpace(token))
		if net.ParseIP(listener.Hostname()) != nil { // An address has no subdomains.
			domain = strings.TrimSuffix("localhost:"+listener.Port(), ":")
		}
	}
	return variables{
		"E2B_API_URL": address, "E2B_SANDBOX_URL": address, "E2B_VOLUME_API_URL": address,
		"E2B_DOMAIN": domain, "E2B_API_KEY": key,
		"E2B_DEBUG": "", // With it the SDKs skip the API, and expect one sandbox on this host.
	}
}

// trustVariables returns the variables that make programs trust the engine's own CA. If the engine has none and withTLS
// is set, they trust the CA of its E2B listener.
func trustVariables(ctx context.Context, ca string, listener *url.URL, withTLS bool) (variables, error) {
	if ca == "" && !withTLS {
		return variables{"SPACE_CA_FILE": ""}, nil
	}
	home, err := cluster.DefaultHome()
	if err != nil {
		return nil, err
	}
	if ca != "" {
		return home.TrustEngine(ca)
	}
	if listener == nil || listener.Scheme != "http" ||
		listener.Hostname() != "localhost" && !net.ParseIP(listener.Hostname()).IsLoopback() {
		return nil, errors.New("--tls needs an E2B listener on this host, because its CA is valid only for localhost: " +
			"omit --tls, or forward the listener's port and set SPACE_E2B_URL")
	}
	return home.TrustListener(ctx, listener.String())
}
