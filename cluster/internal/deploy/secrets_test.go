package deploy

import (
	"reflect"
	"testing"
	"time"
)

func TestOnlyOldCertificatesAreRenewed(t *testing.T) {
	first := must(NewSecrets())
	if soon := must(first.Renewed(time.Now().Add(renewalAge / 2))); !reflect.DeepEqual(soon, first) {
		t.Error("new certificates were replaced")
	}
	later := must(first.Renewed(time.Now().Add(renewalAge + time.Hour)))
	for _, role := range roles {
		if reflect.DeepEqual(later.Certificates[role], first.Certificates[role]) {
			t.Errorf("%s kept its certificate", role)
		}
	}
	if later.Certificates = first.Certificates; !reflect.DeepEqual(later, first) {
		t.Error("the CA or a key changed too")
	}
}

func TestAnUnfinishedRotationKeepsBothKeys(t *testing.T) {
	first := must(NewSecrets())
	begun := first.WithNewVaultKey()
	if begun.PreviousVaultKey != first.VaultKey || begun.VaultKey == first.VaultKey || !reflect.DeepEqual(begun.WithNewVaultKey(), begun) {
		t.Error("a key that the database may need was dropped")
	}
}
