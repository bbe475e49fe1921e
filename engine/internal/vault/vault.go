package vault

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"example.com/space/engine"
	"example.com/space/engine/internal/policy"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/workerapi"
)

// Vault implements workerapi.Vault. Rate limits are counted in memory, so only one Vault of an engine may be active at
// a time.
type Vault struct {
	store *store.Store
	key   Key

	mu       sync.Mutex
	limiters map[limiterKey]*rate.Limiter
	swept    time.Time
}

// limiterKey identifies a secret at one rate. Changing the value keeps its count, and changing the rate resets it.
type limiterKey struct {
	store.SecretRef
	rate engine.SecretRate
}

// New returns a Vault for the store's secrets.
func New(state *store.Store, key Key) *Vault {
	return &Vault{store: state, key: key, limiters: map[limiterKey]*rate.Limiter{}}
}

// UseSecret implements workerapi.Vault. It returns no value if it cannot write the audit record.
func (v *Vault) UseSecret(ctx context.Context, use workerapi.SecretUse) (workerapi.Credential, error) {
	by, secret, found, err := v.find(ctx, use)
	if err != nil {
		return workerapi.Credential{}, err
	}
	var value []byte
	var refusal error
	switch {
	case use.Refusal != "":
		refusal = engine.Errorf(engine.CodeForbidden, "%s", use.Refusal)
	case !found && use.Build != "":
		refusal = engine.Errorf(engine.CodeNotFound, "the build has ended, or has no secret of this name: see `space secret ls`")
	case !found && len(by.others) > 0:
		refusal = engine.Errorf(engine.CodeNotFound,
			"the sandbox has no secret of this name: it gets no user-scoped secrets, since other users have had access to it")
	case !found:
		refusal = engine.Errorf(engine.CodeNotFound, "the sandbox has no secret of this name: see `space secret ls`")
	default:
		value, refusal = v.decrypt(secret, use)
	}
	credential := workerapi.Credential{Value: string(value), Format: secret.Format}
	if refusal == nil && secret.In.Rule {
		credential, refusal = v.resolveRule(ctx, secret, credential.Value)
	}
	record := engine.SecretAuditRecord{
		Name: use.Name, Scope: secret.Scope, Sandbox: use.Sandbox, Build: use.Build, User: by.user, OtherUsers: by.others,
		Host: use.Host, Port: use.Port, Method: use.Method, Path: use.Path,
	}
	if refusal != nil {
		record.Refusal = refusal.Error()
	}
	if !use.MaskOnly {
		if err := v.store.RecordSecretUse(context.WithoutCancel(ctx), by.org, record); err != nil {
			return workerapi.Credential{}, err
		}
	}
	if refusal != nil {
		return workerapi.Credential{}, fmt.Errorf("secret %.128s was withheld: %w", use.Name, refusal)
	}
	return credential, nil
}

// requester is the owner of the sandbox or build that asks for a secret.
type requester struct {
	org    store.OrgID
	user   engine.UserName
	others []engine.UserName
}

// find returns who asks, and the secret that their sandbox or build has under the name.
func (v *Vault) find(ctx context.Context, use workerapi.SecretUse) (by requester, secret store.Secret, found bool, err error) {
	if use.Build != "" {
		build, err := v.store.AnyBuild(ctx, use.Build)
		if err == nil {
			secret, found, err = v.store.BuildSecret(ctx, build, use.Name)
		}
		return requester{org: build.Org, user: build.CreatedBy}, secret, found, err
	}
	sandbox, err := v.store.AnySandbox(ctx, use.Sandbox)
	by = requester{org: sandbox.Org, user: sandbox.CreatedBy}
	if err == nil {
		by.others, err = v.store.OtherUsers(ctx, use.Sandbox)
	}
	if err == nil {
		secret, found, err = v.store.BoundSecret(ctx, use.Sandbox, use.Name)
	}
	return by, secret, found, err
}

func (v *Vault) decrypt(secret store.Secret, use workerapi.SecretUse) ([]byte, error) {
	hosts, _, err := policy.CompileHosts(secret.Hosts)
	if err != nil {
		return nil, err
	}
	if host, err := policy.ParseHost(use.Host); err != nil || !hosts.Contains(policy.Target{Host: host, Port: use.Port}) {
		return nil, engine.Errorf(engine.CodeForbidden, "the secret is not bound to this host")
	}
	if !use.MaskOnly {
		if err := v.takeToken(secret, time.Now()); err != nil {
			return nil, err
		}
	}
	value, err := v.key.forSecret(secret).Open(secret.Sealed)
	if err != nil {
		return nil, fmt.Errorf("%w, or store the value again with `space secret set %s`", err, secret.Name)
	}
	return value, nil
}

// takeToken takes one use from the secret's token bucket.
func (v *Vault) takeToken(secret store.Secret, now time.Time) error {
	count, per, err := secret.Rate.Limit()
	if count == 0 {
		return err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if now.Sub(v.swept) > time.Minute { // a full limiter is as good as a new one
		maps.DeleteFunc(v.limiters, func(_ limiterKey, l *rate.Limiter) bool { return l.TokensAt(now) >= float64(l.Burst()) })
		v.swept = now
	}
	id := limiterKey{secret.Ref(), secret.Rate}
	if v.limiters[id] == nil {
		v.limiters[id] = rate.NewLimiter(rate.Limit(float64(count)/per.Seconds()), count)
	}
	if !v.limiters[id].AllowN(now, 1) {
		return engine.Errorf(engine.CodeRateLimited,
			"the secret's rate of %s is used up: wait, or raise it with `space secret set %s --rate`", secret.Rate, secret.Name)
	}
	return nil
}
