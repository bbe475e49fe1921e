package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"example.com/space/cluster/internal/step"
)

// RestartWorkers deletes the workers' pods, which Kubernetes then recreates. Await waits for the new ones.
func (c *Cluster) RestartWorkers(ctx context.Context) error {
	err := c.call(ctx, kindPod, func(ctx context.Context, pods dynamic.ResourceInterface) error {
		workers := metav1.ListOptions{LabelSelector: nameLabel + "=" + Worker.objectName()}
		return pods.DeleteCollection(ctx, metav1.DeleteOptions{}, workers)
	})
	if err != nil {
		return fmt.Errorf("restart the workers: %w", err)
	}
	return nil
}

// stopTimeout is far longer than the pods' grace period. A pod that outlasts it is on an unreachable node.
const stopTimeout = time.Minute

// Stop ends every component, and keeps the data, the secrets and the services. Apply starts them again. VMs outlive
// their worker, so the engine must have been shut down through its API first.
func (c *Cluster) Stop(ctx context.Context) error {
	if err := c.prune(ctx, nil, workloadKinds...); err != nil {
		return err
	}
	return c.awaitGone(ctx, engineObjects())
}

func (c *Cluster) awaitGone(ctx context.Context, selected metav1.ListOptions) error {
	deadline := time.Now().Add(stopTimeout)
	return step.Poll(ctx, pollInterval, func() (bool, error) {
		pods, err := list[pod](ctx, c, kindPod, selected)
		if len(pods) > 0 && time.Now().After(deadline) {
			err = fmt.Errorf("the pod %s has not stopped: check its node, %s, and run the command again", pods[0].Metadata.Name,
				pods[0].Spec.NodeName)
		}
		return len(pods) == 0, err
	})
}

// retireVaultKey stops the components that could still encrypt with the previous key, and deletes its Secret, which is immutable.
func (c *Cluster) retireVaultKey(ctx context.Context) error {
	api, controller := API.objectName(), Controller.objectName()
	if err := errors.Join(c.remove(ctx, kindDeployment, api), c.remove(ctx, kindDeployment, controller)); err != nil {
		return err
	}
	if err := c.awaitGone(ctx, metav1.ListOptions{LabelSelector: fmt.Sprintf("%s in (%s, %s)", nameLabel, api, controller)}); err != nil {
		return err
	}
	return c.remove(ctx, kindSecret, vaultSecret)
}

// Purge deletes the engine's objects and its database's volume. The namespace stays, since it may hold more.
func (c *Cluster) Purge(ctx context.Context) error {
	if err := c.Stop(ctx); err != nil {
		return err
	}
	kinds := slices.DeleteFunc(slices.Clone(appliedKinds), func(k kind) bool { return !k.isPlain() })
	for _, kind := range accessKinds {
		name := drainer
		if !kind.isNamespaced() {
			name = drainerIn(c.namespace)
		}
		if err := c.remove(ctx, kind, name); err != nil && !apierrors.IsForbidden(err) {
			return err
		}
	}
	if err := c.prune(ctx, nil, append(kinds, kindClaim)...); err != nil {
		return err
	}
	// The state goes last, so that an interrupted purge can be repeated.
	return c.remove(ctx, kindSecret, stateSecret)
}
