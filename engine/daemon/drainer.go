package daemon

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/internal/workerrpc"
	"example.com/space/engine/lib/retry"
)

const (
	drainerInterval = 3 * time.Second
	drainerTimeout  = 20 * time.Second
)

// drainer runs beside each worker, and tells the controller whether their node is cordoned. `kubectl drain` passes over
// a worker, which is a DaemonSet's pod, but waits for a drainer. That exits only once the sandboxes have moved.
type drainer struct {
	node       engine.WorkerID
	namespace  string
	kubernetes *rest.RESTClient
	follow     workerrpc.NodeFollower
	log        *slog.Logger
	// cordoned is what the node was when it could last be read.
	cordoned bool
}

// departureTaints are what Karpenter and the Cluster Autoscaler put on a node that they remove, in place of a cordon.
var departureTaints = []taint{{"karpenter.sh/disrupted"}, {"ToBeDeletedByClusterAutoscaler"}}

type taint struct{ Key string }

func runDrainer(ctx context.Context, args []string) error {
	var d drainer
	flags := flag.NewFlagSet("drainer", flag.ContinueOnError)
	flags.StringVar((*string)(&d.node), "node", "", "")
	flags.StringVar(&d.namespace, "namespace", "", "")
	controller := flags.String("controller", "", "")
	c, err := newComponent(flags, args)
	if err != nil {
		return err
	}
	if d.node == "" || d.namespace == "" || *controller == "" {
		return fmt.Errorf("%w: a drainer needs --node, --namespace and --controller", errUsage)
	}
	config, err := rest.InClusterConfig()
	if err != nil {
		return err
	}
	if d.kubernetes, err = restClient(config); err != nil {
		return err
	}
	d.follow, d.log = workerrpc.NewControl(c.identity, *controller, "").FollowNode, c.log
	d.run(ctx)
	return nil
}

func restClient(config *rest.Config) (*rest.RESTClient, error) {
	config.NegotiatedSerializer = serializer.NewCodecFactory(runtime.NewScheme()).WithoutConversion()
	return rest.UnversionedRESTClientFor(config)
}

// run returns once the pod is to stop, and the engine does not need the node or the node is not leaving.
func (d *drainer) run(stopping context.Context) {
	for complaint := ""; ; {
		leaving := stopping.Err() != nil
		hold, err := d.round(leaving)
		if err != nil && err.Error() != complaint {
			d.log.Warn("cannot follow the node; retrying", "error", err)
		}
		if complaint = fmt.Sprint(err); !leaving {
			retry.Sleep(stopping, drainerInterval)
		} else if hold {
			time.Sleep(time.Second)
		} else {
			return
		}
	}
}

// round reports whether the node is known to be cordoned, and may still be needed.
func (d *drainer) round(leaving bool) (hold bool, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), drainerTimeout)
	defer cancel()
	apps := "/apis/apps/v1/namespaces/" + d.namespace
	workers, err := read[struct {
		Status struct{ DesiredNumberScheduled int }
	}](ctx, d.kubernetes, apps+"/daemonsets/space-worker")
	if apierrors.IsNotFound(err) { // the engine is going down
		return false, nil
	} else if err == nil && !leaving {
		err = d.scale(ctx, apps+"/deployments/space-drainer/scale", max(workers.Status.DesiredNumberScheduled, 1))
	}
	node, nodeErr := read[struct {
		Spec struct {
			Unschedulable bool
			Taints        []taint
		}
	}](ctx, d.kubernetes, "/api/v1/nodes/"+string(d.node))
	if nodeErr == nil {
		d.cordoned = node.Spec.Unschedulable || slices.ContainsFunc(node.Spec.Taints, func(t taint) bool { return slices.Contains(departureTaints, t) })
	} else if !d.cordoned || apierrors.IsNotFound(nodeErr) || apierrors.IsForbidden(nodeErr) || apierrors.IsUnauthorized(nodeErr) {
		return false, nodeErr
	}
	if leaving && !d.cordoned {
		return false, nil
	}
	needed, followErr := d.follow(ctx, workerapi.NodeState{Worker: d.node, Cordoned: d.cordoned, Leaving: leaving})
	return needed || followErr != nil, cmp.Or(followErr, nodeErr, err)
}

// scale keeps one drainer for each worker.
func (d *drainer) scale(ctx context.Context, path string, replicas int) error {
	current, err := read[struct{ Spec struct{ Replicas int } }](ctx, d.kubernetes, path)
	if err != nil || current.Spec.Replicas == replicas {
		return err
	}
	return d.kubernetes.Patch(types.MergePatchType).AbsPath(path).Body(fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas)).Do(ctx).Error()
}

func read[T any](ctx context.Context, client *rest.RESTClient, path string) (object T, err error) {
	data, err := client.Get().AbsPath(path).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(data, &object)
	}
	return object, err
}
