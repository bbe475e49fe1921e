package sandboxes

import (
	"cmp"
	"net/http"
	"regexp"
	"strings"
	"time"

	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/service"
	"example.com/space/engine/internal/store"
)

type secretInfo struct {
	ID          string            `json:"secretID"`
	Name        string            `json:"name"`
	Version     int               `json:"currentVersion"`
	Metadata    map[string]string `json:"metadata"`
	CreatedAt   time.Time         `json:"createdAt"`
	UpdatedAt   time.Time         `json:"updatedAt"`
	Randomized  bool              `json:"randomizedPlaceholder"`
	Placeholder string            `json:"placeholder"`
}

func describeSecret(secret store.Secret) secretInfo {
	info := secretInfo{
		ID: secret.E2B.ID, Name: secret.Name, Version: secret.E2B.Version, Metadata: secret.E2B.Metadata,
		CreatedAt: secret.CreatedAt, UpdatedAt: secret.UpdatedAt, Placeholder: "${e2b.secrets." + secret.Name + "}",
	}
	if info.Metadata == nil {
		info.Metadata = map[string]string{}
	}
	return info
}

func replyWithSecret(c *edge.Call, status int) func(store.Secret, error) error {
	return func(secret store.Secret, err error) error {
		if err != nil {
			return err
		}
		return c.Reply(status, describeSecret(secret))
	}
}

type secretVersion struct {
	Value    string            `json:"value"`
	Metadata map[string]string `json:"metadata"`
}

func (v secretVersion) validate() error {
	const maxEntries, maxBytes = 32, 8192
	size := 0
	for key, value := range v.Metadata {
		size += len(key) + len(value)
	}
	if len(v.Metadata) > maxEntries || size > maxBytes {
		return invalid("a secret's metadata can have %d entries, of %d bytes in all", maxEntries, maxBytes)
	}
	return nil
}

var secretName = regexp.MustCompile(`^[a-z0-9_.-]{1,128}$`)

func (s server) createSecret(c *edge.Call) error {
	request, err := edge.Body[struct {
		secretVersion
		Name       string `json:"name"`
		Randomized bool   `json:"randomizedPlaceholder"`
	}](c.R)
	if err := cmp.Or(err, request.validate(),
		refuseIf(request.Randomized, "randomizedPlaceholder (`space secret set` gives a sandbox a random placeholder)")); err != nil {
		return err
	}
	name := strings.ToLower(request.Name)
	if !secretName.MatchString(name) || strings.HasPrefix(name, service.E2BSecretPrefix) {
		return invalid("a secret's name has up to 128 letters, digits and . _ -, and does not start with %s", service.E2BSecretPrefix)
	}
	return replyWithSecret(c, http.StatusCreated)(s.Secrets.CreateE2B(c, c.Caller, name, request.Value, request.Metadata))
}

func (s server) updateSecret(c *edge.Call) error {
	request, err := edge.Body[secretVersion](c.R)
	if err := cmp.Or(err, request.validate()); err != nil {
		return err
	}
	return replyWithSecret(c, http.StatusOK)(s.Secrets.UpdateE2B(c, c.Caller, c.R.PathValue("secret"), request.Value, request.Metadata))
}

func (s server) getSecret(c *edge.Call) error {
	return replyWithSecret(c, http.StatusOK)(s.Secrets.GetE2B(c, c.Caller, c.R.PathValue("secret")))
}

func (s server) deleteSecret(c *edge.Call) error {
	return c.NoContent(s.Secrets.DeleteE2B(c, c.Caller, c.R.PathValue("secret")))
}

func (s server) listSecrets(c *edge.Call) error {
	stored, err := s.Secrets.ListE2B(c, c.Caller)
	if err != nil {
		return err
	}
	var all []secretInfo
	for _, secret := range stored {
		all = append(all, describeSecret(secret))
	}
	if all, err = page(c, all, func(info secretInfo) edge.ShortID { return edge.Shorten(info.ID) }); err != nil {
		return err
	}
	return c.Reply(http.StatusOK, all)
}
