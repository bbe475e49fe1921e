package problem

import (
	"fmt"

	"example.com/space/engine"
)

func KeyReused(key string) *engine.Error {
	return engine.Errorf(engine.CodeIdempotencyConflict, "Idempotency-Key %q was used for a different request: send a new key", key)
}

func NoSuchOrg(org engine.OrgName) *engine.Error {
	return engine.Errorf(engine.CodeNotFound,
		"organization %[1]s does not exist: see `space org ls`, or create it with `space token create --org %[1]s`", org)
}

func NoSuchToken(id engine.TokenID) *engine.Error {
	return engine.Errorf(engine.CodeNotFound, "token %s does not exist: see `space token ls`", id)
}

func UnknownToken() *engine.Error {
	return engine.Errorf(engine.CodeUnauthorized,
		"the token is not one of this engine's, or was revoked: "+
			"`space env` prints the administrator's, and `space token create` makes another")
}

// Limit is one of the limits of a quota.
type Limit struct{ field, unit, flag string }

// The limits of a quota.
var (
	MaxSandboxes = Limit{"max_sandboxes", "sandboxes", "--max-sandboxes"}
	MaxVCPU      = Limit{"max_vcpu", "vCPUs", "--max-cpus"}
	MaxMemory    = Limit{"max_memory_mib", "MiB of memory", "--max-memory"}
)

// Exceeded returns an error if needed is over the limit. A nil allowed means no limit.
func (l Limit) Exceeded(org engine.OrgName, allowed *int, needed int) error {
	if allowed == nil || needed <= *allowed {
		return nil
	}
	err := engine.Errorf(engine.CodeQuotaExceeded,
		"organization %[1]s would have %[2]d %[3]s, and its quota is %[4]d: "+
			"delete a sandbox with `space rm`, or ask the administrator for `space org set %[1]s %[5]s`",
		org, needed, l.unit, *allowed, l.flag)
	err.Details = []engine.Detail{{Key: l.field, Value: fmt.Sprint(*allowed)}}
	return err
}

func SnapshotWasShared(snapshot engine.SnapshotID, secret string) *engine.Error {
	return engine.Errorf(engine.CodeForbidden,
		"other users had access to the sandbox of snapshot %[1]s, so it is not given your user-scoped secret %[2]s: "+
			"if you trust what it runs, make it a template with `space snapshot template %[1]s -t NAME`", snapshot, secret)
}

func SandboxIsPrivate(sandbox, secret string, owner engine.UserName) *engine.Error {
	return engine.Errorf(engine.CodeForbidden,
		"sandbox %s has the user-scoped secret %s, so only user %s can use it: ask for a snapshot, or create your own sandbox",
		sandbox, secret, owner)
}

func NoSuchSecret(name string, scope engine.SecretScope) *engine.Error {
	return engine.Errorf(engine.CodeNotFound,
		"secret %s does not exist in the scope %s: see `space secret ls`, and pass its --scope", name, scope)
}

func TooManySecrets(perOrg, perSandbox int) *engine.Error {
	return engine.Errorf(engine.CodeQuotaExceeded,
		"an organization can have %d secrets, and a sandbox %d of its own: remove one with `space secret rm`", perOrg, perSandbox)
}

func SandboxWasShared(sandbox, secret string) *engine.Error {
	return engine.Errorf(engine.CodeForbidden,
		"other users have had access to sandbox %s, so it is not given your user-scoped secret %s: create a new sandbox", sandbox, secret)
}

func SandboxLacksSecret(sandbox, secret string) *engine.Error {
	return engine.Errorf(engine.CodeNotFound, "sandbox %s has no secret %s: check the name", sandbox, secret)
}

func SecretIsTheSandboxsOwn(sandbox, secret string) *engine.Error {
	return engine.Errorf(engine.CodeFailedPrecondition,
		"secret %[2]s is stored for sandbox %[1]s alone: to delete it, run `space secret rm %[2]s --scope sandbox:%[1]s`", sandbox, secret)
}

func NoSuchUser(user engine.UserName) *engine.Error {
	return engine.Errorf(engine.CodeNotFound, "the organization has no user %s: see `space user ls`", user)
}

func OrgStillHas(left fmt.Stringer) *engine.Error {
	return engine.Errorf(engine.CodeConflict, "the organization got more while it was being removed (%s): run `space org rm` again", left)
}
