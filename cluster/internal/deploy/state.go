package deploy

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
)

const stateSecret, stateKey = "space-state", "state.json"

// State is an engine's settings and secrets, stored in a Secret that no pod mounts. The next deployment starts from it.
type State struct {
	Secrets    Secrets  `json:"secrets"`
	AdminToken string   `json:"admin_token"`
	Image      string   `json:"image"`
	Settings   Settings `json:"settings"`
	// HasData is set once the engine has served.
	HasData bool `json:"has_data"`
	// ChosenAddress is the node address that clients use, unless the settings name one.
	ChosenAddress string `json:"chosen_address,omitempty"`
}

// Deployment returns the settings to apply.
func (s State) Deployment() Settings {
	settings := s.Settings
	settings.Secrets, settings.AdminToken, settings.Image = s.Secrets, s.AdminToken, s.Image
	settings.NodeAddress = cmp.Or(settings.NodeAddress, s.ChosenAddress)
	return settings
}

// State returns the namespace's state, which is zero if it has no engine.
func (c *Cluster) State(ctx context.Context) (state State, err error) {
	secret, err := get[struct{ Data map[string][]byte }](ctx, c, kindSecret, stateSecret)
	if apierrors.IsNotFound(err) {
		return state, nil
	} else if err != nil {
		return state, err
	}
	if json.Unmarshal(secret.Data[stateKey], &state) != nil || state.Secrets.IsZero() {
		return state, fmt.Errorf("the Secret %s/%s is damaged: restore it from a backup", c.namespace, stateSecret)
	}
	return state, nil
}

// HasSecrets reports whether an engine's secrets are there, as when printed manifests were applied by other means.
func (c *Cluster) HasSecrets(ctx context.Context) (bool, error) {
	_, err := get[named](ctx, c, kindSecret, adminSecret)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}

// CreateState stores the state. It fails if a state exists, so that two first deployments cannot mix their secrets.
func (c *Cluster) CreateState(ctx context.Context, state State) error {
	objects, err := state.Deployment().objects()
	if err != nil {
		return err
	}
	if err := c.ensureNamespace(ctx, find(objects, kindNamespace, c.namespace)); err != nil {
		return err
	}
	return c.writeState(ctx, state, true)
}

// UpdateState replaces the state.
func (c *Cluster) UpdateState(ctx context.Context, state State) error {
	return c.writeState(ctx, state, false)
}

func (c *Cluster) writeState(ctx context.Context, state State, create bool) error {
	encoded, err := json.Marshal(state)
	if err != nil {
		return err
	}
	secret := &unstructured.Unstructured{Object: dataObject(kindSecret, stateSecret, map[string]string{stateKey: string(encoded)})}
	err = c.call(ctx, kindSecret, func(ctx context.Context, secrets dynamic.ResourceInterface) (err error) {
		if create {
			_, err = secrets.Create(ctx, secret, metav1.CreateOptions{})
		} else {
			_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("write the Secret %s/%s: %w", c.namespace, stateSecret, err)
	}
	return nil
}
