package secrets

import (
	"cmp"
	"context"

	"example.com/space/cli/internal/describe"
	"example.com/space/cli/tui/internal/ui"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

// askValue stores a new secret, or replaces the value of one that exists.
func (s *Screen) askValue(existing engine.Secret) {
	name := &ui.Field{Label: "Name", Value: existing.Name, Placeholder: "GITHUB_TOKEN", Help: "The variable that holds its placeholder in a sandbox."}
	value := &ui.Field{Label: "Value", Masked: true, Help: "It is never shown again, and never enters a sandbox."}
	hosts := &ui.Field{Label: "Hosts", Placeholder: cmp.Or(describe.Destinations(existing.Hosts), "those of a well-known name"), Help: "Where it may be sent: names or *.name."}
	header := &ui.Field{Label: "Header", Placeholder: cmp.Or(existing.Header, "default"), Help: "The HTTP header that carries it. For most names that is Authorization."}
	form := &ui.Form{Title: "Store a secret", Verb: "store", Fields: []*ui.Field{name, value, hosts, header}}
	if existing.Name != "" {
		form.Title, form.Fields = "Replace "+existing.Name, form.Fields[1:]
	}
	form.Submit = func() error {
		request := engine.SetSecret{Value: value.Value, Scope: existing.Scope, Header: header.Value}
		for _, word := range hosts.Words() {
			host, err := engine.ParseDestination(word)
			if request.Hosts = append(request.Hosts, host); err != nil {
				return err
			}
		}
		if err := cmp.Or(engine.ValidateSecretName(name.Value), request.Validate()); err != nil {
			return err
		}
		var stored engine.Secret
		s.env.Try(func(ctx context.Context, c *client.Client) (err error) {
			stored, err = c.SetSecret(ctx, name.Value, request)
			return err
		}, func(err error) {
			if err != nil {
				form.Reopen(s.env, err)
			} else {
				s.env.Notify("Stored " + stored.Name + " for " + describe.Destinations(stored.Hosts) + ".")
			}
		})
		return nil
	}
	s.env.Open(form)
}

func (s *Screen) askDelete(secret engine.Secret) {
	s.env.Open(&ui.Confirm{
		Title: "Delete " + secret.Name + "?", Verb: "delete", Text: "Its placeholder stops working in every sandbox that has it.",
		Yes: func() {
			s.env.Do("delete "+secret.Name, func(ctx context.Context, c *client.Client) error {
				return c.DeleteSecret(ctx, secret.Name, secret.Scope)
			}, func() { s.env.Notify("Deleted " + secret.Name + ".") })
		},
	})
}
