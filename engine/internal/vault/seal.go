package vault

import (
	"fmt"

	"example.com/space/engine/internal/store"
)

// SealSecret puts the value into a secret whose other fields are final.
func (k Key) SealSecret(secret *store.Secret, value string) {
	secret.Sealed = k.forSecret(*secret).Seal([]byte(value))
}

// forSecret covers the hosts too, so that one who can write to the database cannot send a value elsewhere.
func (k Key) forSecret(s store.Secret) Key {
	return k.For(fmt.Sprintf("secret %q %q %q %q %q %q", s.Org, s.Scope, s.User, s.Name, s.Header, s.Hosts))
}
