package vault

import (
	"cmp"
	"context"
	"regexp"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

// SetE2B stores a value in store.ScopeE2B. describe gets the secret's details, which are nil if it is new, and returns the next.
func SetE2B(
	ctx context.Context, state *store.Store, key Key, org store.OrgID, name, value string,
	describe func(*store.E2BDetails) (*store.E2BDetails, error),
) (store.Secret, error) {
	if err := (engine.SetSecret{Value: value}).Validate(); err != nil {
		return store.Secret{}, err
	}
	return state.SetSecret(ctx, store.SecretRef{Org: org, Name: name, Scope: store.ScopeE2B}, func(secret *store.Secret) (err error) {
		secret.E2B, err = describe(secret.E2B)
		secret.Sealed = key.forSecret(*secret).Seal([]byte(value))
		return err
	})
}

var (
	e2bReference = regexp.MustCompile(`\$\{e2b\.secrets\.([^{}]+)\}`)
	// credentialHeader matches the headers whose literal text is taken for a secret. Masking any other, such as
	// "Accept: application/json", would damage replies.
	credentialHeader = regexp.MustCompile(`(?i)auth|cookie|credential|key|passw|secret|token`)
)

// resolveRule puts the current values of E2B's secrets in place of a rule's references to them.
func (v *Vault) resolveRule(ctx context.Context, rule store.Secret, text string) (credential workerapi.Credential, err error) {
	credential.Format = rule.Format
	credential.Value = e2bReference.ReplaceAllStringFunc(text, func(reference string) string {
		value, failure := v.e2bValue(ctx, rule.Org, strings.ToLower(e2bReference.FindStringSubmatch(reference)[1]))
		credential.Hidden, err = append(credential.Hidden, value), cmp.Or(err, failure)
		return value
	})
	if words := strings.Fields(text); len(credential.Hidden) == 0 && credentialHeader.MatchString(rule.Header) {
		credential.Hidden = words[len(words)-1:] // without a scheme such as Bearer
	}
	return credential, err
}

func (v *Vault) e2bValue(ctx context.Context, org store.OrgID, name string) (string, error) {
	found, err := v.store.E2BSecrets(ctx, org, name)
	if err != nil || len(found) == 0 {
		return "", cmp.Or(err, error(engine.Errorf(engine.CodeNotFound, "its rule names the secret %.128q, which does not exist", name)))
	}
	value, err := v.key.forSecret(found[0]).Open(found[0].Sealed)
	return string(value), err
}
