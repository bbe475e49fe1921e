package deploy

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

const fieldManager = "space"

// ErrNoAccessRules means that all was applied but the drainers' permissions, which the user may not grant.
var ErrNoAccessRules = errors.New("you may not grant the permission to read nodes, so a cordon or `kubectl drain` will move no sandboxes: " +
	"use `space node drain`, or have the cluster's administrator run `space up` once")

// Apply updates the cluster's objects to match the settings, by server-side apply. It does not wait for pods.
func (c *Cluster) Apply(ctx context.Context, settings Settings) error {
	settings.Namespace = c.namespace
	objects, err := settings.objects()
	if err != nil {
		return err
	}
	if err := c.ensureNamespace(ctx, find(objects, kindNamespace, c.namespace)); err != nil {
		return err
	}
	if settings.Secrets.PreviousVaultKey != "" {
		if err := c.retireVaultKey(ctx); err != nil {
			return err
		}
	}
	var forbidden error
	for _, stage := range []func(kind) bool{kind.isPlain, kind.grantsAccess, kind.isWorkload} {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(8)
		for _, object := range objects {
			if stage(object.kind()) {
				group.Go(func() error { return c.apply(ctx, object) })
			}
		}
		if err := group.Wait(); stage(kindRole) && apierrors.IsForbidden(err) {
			forbidden = ErrNoAccessRules
		} else if err != nil {
			return err
		}
	}
	// Earlier settings may have created objects of these kinds that are no longer wanted. None of them holds data.
	return cmp.Or(c.prune(ctx, objects, kindNetworkPolicy, kindIngress, kindStatefulSet), forbidden)
}

// ensureNamespace leaves an existing namespace as it is: it may hold more than the engine.
func (c *Cluster) ensureNamespace(ctx context.Context, namespace object) error {
	found, err := get[named](ctx, c, kindNamespace, c.namespace)
	switch {
	case apierrors.IsNotFound(err):
		return c.apply(ctx, namespace)
	case apierrors.IsForbidden(err): // the user's permissions may be limited to the namespace's contents
		return nil
	case err == nil && found.Metadata.DeletionTimestamp != nil:
		return fmt.Errorf("the namespace %s is being deleted: run `space up` again when it is gone", c.namespace)
	}
	return err
}

func (c *Cluster) apply(ctx context.Context, o object) error {
	err := c.call(ctx, o.kind(), func(ctx context.Context, objects dynamic.ResourceInterface) error {
		encoded, err := json.Marshal(o)
		if err != nil {
			return err
		}
		// This is Patch because the options of Apply cannot ask for strict validation.
		_, err = objects.Patch(ctx, o.name(), types.ApplyPatchType, encoded, metav1.PatchOptions{
			FieldManager: fieldManager, Force: new(true), FieldValidation: metav1.FieldValidationStrict,
		})
		return err
	})
	if err != nil {
		return fmt.Errorf("apply the %s %s: %w", o.kind(), o.name(), err)
	}
	return nil
}

// prune deletes the engine's objects of some kinds, except those to keep.
func (c *Cluster) prune(ctx context.Context, keep []object, kinds ...kind) error {
	for _, kind := range kinds {
		found, err := list[named](ctx, c, kind, engineObjects())
		if err != nil {
			return fmt.Errorf("list the engine's %s objects: %w", kind, err)
		}
		for _, stale := range slices.DeleteFunc(found, func(o named) bool { return find(keep, kind, o.Metadata.Name) != nil }) {
			if err := c.remove(ctx, kind, stale.Metadata.Name); err != nil {
				return err
			}
		}
	}
	return nil
}
