package deploy

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Cluster is one namespace of a Kubernetes cluster.
type Cluster struct {
	server    string
	namespace string
	client    *http.Client
}

// Connect returns DefaultNamespace in a kubeconfig's current context. It does not call the cluster.
func Connect(kubeconfig []byte) (*Cluster, error) {
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("read the cluster's kubeconfig: %w", err)
	}
	// Kind's API server is on loopback, or on a container network that no proxy knows.
	config.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	return connect(config, DefaultNamespace)
}

// KubeconfigFiles returns the files that kubectl would read.
func KubeconfigFiles() []string { return clientcmd.NewDefaultClientConfigLoadingRules().Precedence }

// ConnectContext returns a namespace in a context of the user's kubeconfig files, which it only reads.
func ConnectContext(files []string, name, namespace string) (*Cluster, error) {
	loaded, err := (&clientcmd.ClientConfigLoadingRules{Precedence: files}).Load()
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	if loaded.Contexts[name] == nil {
		return nil, fmt.Errorf("there is no context %q in %s, which has %q: name one of those, or set KUBECONFIG",
			name, strings.Join(files, ", "), slices.Sorted(maps.Keys(loaded.Contexts)))
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*loaded, name, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("read the context %q: %w", name, err)
	}
	return connect(config, cmp.Or(namespace, DefaultNamespace))
}

func connect(config *rest.Config, namespace string) (*Cluster, error) {
	config.UserAgent = fieldManager
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("use the kubeconfig's credentials: %w", err)
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	return &Cluster{server: strings.TrimSuffix(server.String(), "/"), namespace: namespace, client: client}, nil
}

// refusal is an error that the API server answered with.
type refusal struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (r *refusal) Error() string { return printable(r.Message) }

func refusedWith(err error, codes ...int) bool {
	refused, ok := errors.AsType[*refusal](err)
	return ok && slices.Contains(codes, refused.Code)
}

func isNotFound(err error) bool { return refusedWith(err, http.StatusNotFound) }

type request struct {
	method, path string
	query        url.Values
	body         object
}

// open returns the body of a successful response.
func (c *Cluster) open(ctx context.Context, r request) (io.ReadCloser, error) {
	var body []byte
	if r.body != nil {
		var err error
		if body, err = json.Marshal(r.body); err != nil {
			return nil, err
		}
	}
	call, err := http.NewRequestWithContext(ctx, r.method, c.server+r.path+"?"+r.query.Encode(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	call.Header.Set("Content-Type", "application/json")
	if r.method == http.MethodPatch {
		call.Header.Set("Content-Type", "application/apply-patch+yaml")
	}
	response, err := c.client.Do(call)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("reach Kubernetes at %s: %w", c.server, failed.Err)
	} else if err != nil {
		return nil, err
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer func() { _ = response.Body.Close() }()
	refused := &refusal{Code: response.StatusCode, Message: response.Status}
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(refused) // a proxy's page leaves the status line
	return nil, refused
}

const requestTimeout = 30 * time.Second

// do decodes the response into result, unless that is nil.
func (c *Cluster) do(ctx context.Context, r request, result any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	body, err := c.open(ctx, r)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	if result == nil {
		_, err = io.Copy(io.Discard, body)
		return err
	}
	return json.NewDecoder(body).Decode(result)
}

func get[T any](ctx context.Context, c *Cluster, kind kind, name string) (found T, err error) {
	err = c.do(ctx, request{method: http.MethodGet, path: kind.path(c.namespace, name)}, &found)
	return found, err
}

func list[T any](ctx context.Context, c *Cluster, kind kind, query url.Values) ([]T, error) {
	var found struct{ Items []T }
	err := c.do(ctx, request{method: http.MethodGet, path: kind.path(c.namespace, ""), query: query}, &found)
	return found.Items, err
}

func (c *Cluster) remove(ctx context.Context, kind kind, name string) error {
	query := url.Values{"propagationPolicy": {"Background"}}
	err := c.do(ctx, request{method: http.MethodDelete, path: kind.path(c.namespace, name), query: query}, nil)
	if err != nil && !isNotFound(err) {
		return fmt.Errorf("delete the %s %s: %w", kind, name, err)
	}
	return nil
}
