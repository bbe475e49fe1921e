package api_test

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/e2bkey"
	"example.com/space/engine/internal/e2b/edge"
)

const (
	apiKeyHeader  = "X-Api-Key"
	trafficHeader = "E2b-Traffic-Access-Token"
)

// outsiders is who must not reach the rig's sandbox and volume.
type outsiders struct {
	*e2bRig
	expired, revoked, stranger engine.IssuedToken
	// neighbour and foreign are things of the owner's organization and of the stranger's.
	neighbour, foreign map[edge.Purpose]edge.ShortID
	build, session     string
}

func newOutsiders(t *testing.T) *outsiders {
	r := newE2BRig(t)
	o := &outsiders{e2bRig: r, expired: r.issue(`{"expires_in":"1ns"}`), revoked: r.issue(`{}`), stranger: r.issue(`{"org":"other"}`)}
	r.send(http.MethodDelete, "/v1/tokens/"+string(o.revoked.ID), "").expect(200)
	things := func(of engine.IssuedToken) map[edge.Purpose]edge.ShortID {
		box := edge.Shorten(decode[engine.OperationRef](r.post(sandboxes+"?wait=60s", plain, as(of)...), 202).SandboxID)
		volume := edge.Shorten(decode[engine.Volume](r.post("/v1/volumes", `{"name":"own"}`, as(of)...), 201).ID)
		return map[edge.Purpose]edge.ShortID{edge.ForEnvd: box, edge.ForTraffic: box, edge.ForVolume: volume}
	}
	o.neighbour, o.foreign = things(r.owner), things(o.stranger)
	o.build = decode[struct{ BuildID string }](r.ask(http.MethodPost, "/v3/templates", `{"name":"private"}`, as(r.owner)...), 202).BuildID
	o.session = decode[engine.FileSession](r.post(pathOf(r.native)+"/file-sessions", ""), 201).Token
	return o
}

// wrongGrants are the tokens that must not open the subject for that purpose.
func (o *outsiders) wrongGrants(purpose edge.Purpose, subject edge.ShortID) map[string]string {
	wrong := map[string]string{
		"no token":                   "",
		"an expired key's":           o.grant(purpose, subject, o.expired.ID),
		"a revoked key's":            o.grant(purpose, subject, o.revoked.ID),
		"another sandbox's":          o.grant(purpose, o.neighbour[purpose], o.owner.ID),
		"another organization's":     o.grant(purpose, o.foreign[purpose], o.stranger.ID),
		"another organization's key": o.stranger.Secret,
		"a session's":                o.session,
	}
	for _, other := range []edge.Purpose{edge.ForEnvd, edge.ForTraffic, edge.ForVolume, edge.ForUpload} {
		if other != purpose {
			wrong["one for "+string(other)] = o.grant(other, subject, o.owner.ID)
		}
	}
	return wrong
}

func (o *outsiders) uploadURL(hash string, by engine.IssuedToken) *url.URL {
	offer := decode[struct{ URL string }](o.ask(http.MethodGet, "/templates/private/files/"+hash, "", as(by)...), 201)
	parsed, err := url.Parse(offer.URL)
	o.check(err)
	return parsed
}

// attempt shows a credential to a route.
type attempt func(e2bRoute) response

func (o *outsiders) with(headers ...string) attempt {
	return func(route e2bRoute) response { return o.try(route, headers...) }
}

func (o *outsiders) withQuery(query string) attempt {
	return func(route e2bRoute) response {
		route.target += "?" + query
		return o.try(route)
	}
}

// attempts returns the one that should open a kind of route, and all that should not.
func (o *outsiders) attempts(kind opener) (right attempt, wrong map[string]attempt) {
	wrong = map[string]attempt{}
	switch kind {
	case byKey:
		for whose, key := range map[string]string{
			"no key": "", "an expired key": e2bkey.Of(o.expired.Secret), "a revoked key": e2bkey.Of(o.revoked.Secret), "a session's token": o.session,
			"its sandbox's token": o.grant(edge.ForEnvd, o.box, o.owner.ID), "another sandbox's": o.grant(edge.ForEnvd, o.neighbour[edge.ForEnvd], o.owner.ID),
		} {
			wrong[whose], wrong[whose+" as a bearer"] = o.with(apiKeyHeader, key, edge.AccessTokenHeader, key), o.with("Authorization", "Bearer "+key)
		}
		return o.with(apiKeyHeader, e2bkey.Of(o.owner.Secret)), wrong
	case byAccessToken:
		for whose, token := range o.wrongGrants(edge.ForEnvd, o.box) {
			wrong[whose] = o.with(edge.AccessTokenHeader, token, edge.SandboxHeader, string(o.box))
			wrong[whose+", by host"] = o.with(edge.AccessTokenHeader, token, "Host", o.hostOf(49983), edge.SandboxHeader, string(o.neighbour[edge.ForEnvd]))
		}
		return o.with(edge.AccessTokenHeader, o.grant(edge.ForEnvd, o.box, o.owner.ID), edge.SandboxHeader, string(o.box)), wrong
	case byVolumeToken:
		for whose, token := range o.wrongGrants(edge.ForVolume, o.volume) {
			wrong[whose] = o.with("Authorization", "Bearer "+token)
		}
		return o.with("Authorization", "Bearer "+o.grant(edge.ForVolume, o.volume, o.owner.ID)), wrong
	default:
		good := o.uploadURL("abc", o.owner)
		subject, expires := edge.ShortID(good.Query().Get("token")[:32]), "expires="+good.Query().Get("expires")
		for whose, token := range o.wrongGrants(edge.ForUpload, subject) {
			wrong[whose] = o.withQuery(expires + "&token=" + token)
		}
		wrong["another sandbox's"] = o.withQuery(o.uploadURL("other", o.owner).RawQuery)
		wrong["another organization's"] = o.withQuery(o.uploadURL("other", o.stranger).RawQuery)
		wrong["a later expiry"] = o.withQuery(strings.Replace(good.RawQuery, expires, expires+"0", 1))
		return o.withQuery(good.RawQuery), wrong
	}
}

func (r *e2bRig) hostOf(port engine.Port) string { return fmt.Sprintf("%d-%s.localhost", port, r.box) }

func TestEveryE2BRouteRefusesAllButItsOwnCredential(t *testing.T) {
	o, counts := newOutsiders(t), map[opener]int{}
	for _, kind := range []opener{byAccessToken, byVolumeToken, byUploadURL, byKey} { // Keys come last, since they delete things.
		right, wrong := o.attempts(kind)
		for _, route := range o.routes(o.build) {
			if route.opener != kind {
				continue
			}
			counts[kind]++
			knocks := o.door.knocks.Load()
			for whose, try := range wrong {
				if got := try(route); !got.unauthorized() || o.door.knocks.Load() != knocks {
					t.Errorf("%s with %s: %d %s", route.pattern, whose, got.status, got.body)
				}
			}
			if got := right(route); got.unauthorized() || got.status == http.StatusNotImplemented || got.status == http.StatusUnsupportedMediaType {
				t.Errorf("%s with %s: %d %s", route.pattern, kind, got.status, got.body)
			}
		}
	}
	if len(counts) != 4 || o.door.knocks.Load() == 0 {
		t.Errorf("tried %v, and nothing reached the worker", counts)
	}
	t.Logf("%d routes: %v", len(o.server.Patterns()), counts)
}

// A route that names something gives a stranger 404, and any other is listed. So a new one fails here until it is known what it gives.
func TestNoE2BRouteServesAnotherOrganization(t *testing.T) {
	o := newOutsiders(t)
	snapshot := string(edge.Shorten(o.takeSnapshot(o.native, "private")))
	o.ask(http.MethodPut, o.uploadURL("abc", o.owner).RequestURI(), "archive").expect(200)
	known := map[string]struct {
		body   string
		status int
	}{
		"POST /sandboxes": {`{"templateID":"private"}`, 404}, "POST /v2/sandboxes": {`{"templateID":"` + snapshot + `"}`, 404},
		"GET /sandboxes": {"", 200}, "GET /v2/sandboxes": {"", 200}, "GET /snapshots": {"", 200}, "GET /templates": {"", 200}, "GET /volumes": {"", 200},
		"POST /v3/templates": {`{"name":"own"}`, 202}, "GET /templates/{id}/files/{hash}": {"", 201}, "POST /volumes": {`{"name":"more"}`, 201},
		"POST /templates/tags": {`{"target":"private","tags":["a"]}`, 404}, "DELETE /templates/tags": {`{"name":"private","tags":["a"]}`, 404},
		"GET /sandboxes/metrics": {"", 400}, "PUT /sandboxes/{id}/paused-retention": {"", 400}, "GET /secrets": {"", 200},
		"POST /secrets": {`{"name":"own","value":"v"}`, 201},
	}
	o.ask(http.MethodPost, "/secrets", `{"name":"private","value":"v"}`, as(o.owner)...).expect(201)
	o.ask(http.MethodGet, "/secrets/private", "", as(o.stranger)...).expect(404)
	unmet, before := maps.Clone(known), o.get(pathOf(o.native)).body
	for _, route := range o.routes(o.build) {
		if route.opener != byKey {
			continue
		}
		want := known[route.pattern]
		got := o.ask(route.method, route.target, want.body, as(o.stranger)...)
		leaks := false
		for _, secret := range []string{"private", string(o.box), string(o.volume), snapshot, `"present":true`} {
			leaks = leaks || got.status < 300 && strings.Contains(got.body, secret)
		}
		if got.status != cmp.Or(want.status, 404) || leaks {
			t.Errorf("%s: %d %s", route.pattern, got.status, got.body)
		}
		delete(unmet, route.pattern)
	}
	equal(t, len(unmet), 0)
	o.ask(http.MethodDelete, "/templates/"+snapshot, "", as(o.stranger)...).expect(404)
	o.ask(http.MethodGet, "/templates/aliases/private", "", as(o.stranger)...).expect(404)
	o.ask(http.MethodPost, "/sandboxes", `{"templateID":"base","volumeMounts":[{"name":"private","path":"/a"}]}`, as(o.stranger)...).expect(404)
	equal(t, o.get(pathOf(o.native)).body, before)
	equal(t, o.door.knocks.Load(), 0)
	for target, mention := range map[string]string{
		"/sandboxes/" + string(o.box): "private", "/volumes/" + string(o.volume): "private", "/snapshots": snapshot, "/secrets/private": "private",
		"/templates/private/tags": "default", "/templates/private/builds/" + o.build + "/status": "waiting",
	} {
		o.ask(http.MethodGet, target, "", as(o.owner)...).expect(200, mention)
	}
}

func TestOnlyItsOwnTokensSignAURLOrOpenAPrivatePort(t *testing.T) {
	o := newOutsiders(t)
	signed := func(method, access string) func(string) response {
		return func(token string) response {
			sum := sha256.Sum256([]byte("/a:" + access + "::" + token))
			signature := url.QueryEscape("v1_" + base64.RawStdEncoding.EncodeToString(sum[:]))
			return o.ask(method, "/files?path=/a&signature="+signature, "a", "Host", o.hostOf(49983), "Content-Type", "application/octet-stream")
		}
	}
	port := func(port engine.Port, header string) func(string) response {
		return func(token string) response {
			return o.ask(http.MethodGet, "/", "", "Host", o.hostOf(port), header, token)
		}
	}
	for name, c := range map[string]struct {
		purpose edge.Purpose
		try     func(token string) response
	}{
		"a signed download": {edge.ForEnvd, signed(http.MethodGet, "read")}, "a signed upload": {edge.ForEnvd, signed(http.MethodPost, "write")},
		"a port": {edge.ForTraffic, port(80, trafficHeader)}, "a port, as its owner": {edge.ForEnvd, port(80, edge.AccessTokenHeader)},
		"the interpreter": {edge.ForEnvd, port(49999, edge.AccessTokenHeader)},
	} {
		knocks := o.door.knocks.Load()
		for whose, token := range o.wrongGrants(c.purpose, o.box) {
			if got := c.try(token); !got.unauthorized() && got.status != http.StatusForbidden || o.door.knocks.Load() != knocks {
				t.Errorf("%s with %s: %d %s", name, whose, got.status, got.body)
			}
		}
		if got := c.try(o.grant(c.purpose, o.box, o.owner.ID)); o.door.knocks.Load() == knocks {
			t.Errorf("%s with its own token: %d %s", name, got.status, got.body)
		}
	}
}
