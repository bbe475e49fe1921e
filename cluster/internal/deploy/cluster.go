package deploy

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"example.com/space/engine/lib/termtext"
)

// Cluster is one namespace of a Kubernetes cluster.
type Cluster struct {
	server    string
	namespace string
	client    *rest.RESTClient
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
	config.QPS = -1                           // the default of 5 requests a second would slow every rollout
	config.WarningHandler = rest.NoWarnings{} // the default handler writes to stderr
	client, err := rest.UnversionedRESTClientFor(dynamic.ConfigFor(config))
	if err != nil {
		return nil, fmt.Errorf("use the kubeconfig's credentials: %w", err)
	}
	return &Cluster{server: config.Host, namespace: namespace, client: client}, nil
}

const requestTimeout = 30 * time.Second

// call makes one request about a kind of object in the namespace.
func (c *Cluster) call(ctx context.Context, kind kind, request func(context.Context, dynamic.ResourceInterface) error) error {
	ctx, cancel := context.WithTimeout(withoutLogging(ctx), requestTimeout)
	defer cancel()
	objects := dynamic.New(failFast{c.client}).Resource(kind.resource())
	if !kind.isNamespaced() {
		return c.describe(request(ctx, objects))
	}
	return c.describe(request(ctx, objects.Namespace(c.namespace)))
}

// failFast turns off client-go's retries of a read whose connection was reset, which would make a command wait ten
// seconds for a cluster that is down. Callers that can wait poll for themselves.
type failFast struct{ rest.Interface }

func (f failFast) Get() *rest.Request { return f.Interface.Get().MaxRetries(0) }

// withoutLogging keeps client-go from writing to the user's terminal.
func withoutLogging(ctx context.Context) context.Context { return klog.NewContext(ctx, klog.Logger{}) }

// describe prepares an error from client-go for the user. The checks in apierrors still work on the result.
func (c *Cluster) describe(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("reach Kubernetes at %s: %w", c.server, failed.Err)
	}
	if refused, ok := errors.AsType[*apierrors.StatusError](err); ok {
		refused.ErrStatus.Message = termtext.Line(refused.ErrStatus.Message)
	}
	return err
}

// decode copies an unstructured object or list into a struct that has only the fields of interest.
func decode(from json.Marshaler, into any) error {
	encoded, err := from.MarshalJSON()
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, into)
}

func get[T any](ctx context.Context, c *Cluster, kind kind, name string) (found T, err error) {
	err = c.call(ctx, kind, func(ctx context.Context, objects dynamic.ResourceInterface) error {
		got, err := objects.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return decode(got, &found)
	})
	return found, err
}

func list[T any](ctx context.Context, c *Cluster, kind kind, options metav1.ListOptions) ([]T, error) {
	var found struct{ Items []T }
	err := c.call(ctx, kind, func(ctx context.Context, objects dynamic.ResourceInterface) error {
		got, err := objects.List(ctx, options)
		if err != nil {
			return err
		}
		return decode(got, &found)
	})
	return found.Items, err
}

func (c *Cluster) remove(ctx context.Context, kind kind, name string) error {
	err := c.call(ctx, kind, func(ctx context.Context, objects dynamic.ResourceInterface) error {
		return objects.Delete(ctx, name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete the %s %s: %w", kind, name, err)
	}
	return nil
}
