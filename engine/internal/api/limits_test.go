package api_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/limittest"
	"example.com/space/engine/internal/slots"
)

const mib = 1 << 20

func TestAnEndlessBodyIsRefusedAfterBoundedReading(t *testing.T) {
	r := newE2BRig(t)
	native, revoked := r.newAPI(), r.issue(`{}`)
	r.send(http.MethodDelete, "/v1/tokens/"+string(revoked.ID), "").expect(200)
	access := func(key engine.IssuedToken) []string {
		return []string{edge.AccessTokenHeader, r.grant(edge.ForEnvd, r.box, key.ID)}
	}
	const manifest, list = "--b\r\nContent-Disposition: form-data; name=manifest\r\n\r\n", "/process.Process/List"
	for name, c := range map[string]struct {
		handler         http.Handler
		target, head    string
		headers         []string
		mention         string
		read, allocated int64
	}{
		// The API reads on for a while and drops it, so that a client that is still sending hears the refusal.
		"JSON":                    {native, sandboxes, `{"template":"`, as(r.owner), "1048576 bytes", 66 * mib, 16 * mib},
		"a manifest":              {native, "/v1/templates?name=a", manifest, as(r.owner, "Content-Type", "multipart/form-data; boundary=b"), "manifest", 66 * mib, 16 * mib},
		"a stranger's JSON":       {native, sandboxes, "", as(revoked), "revoked", 0, 4 * mib},
		"E2B's JSON":              {r.server, "/sandboxes", `{"templateID":"`, as(r.owner), "4 MiB", 5 * mib, 32 * mib},
		"a stranger's E2B JSON":   {r.server, "/sandboxes", "", as(revoked), "revoked", 0, 4 * mib},
		"a Connect message":       {r.server, list, `{"a":"`, access(r.owner), "resource_exhausted", 65 * mib, 300 * mib},
		"a Connect stream":        {r.server, "/process.Process/Start", "\x00\xff\xff\xff\xff", append(access(r.owner), "Content-Type", connectStreamType), "resource_exhausted", 65 * mib, 4 * mib},
		"a revoked key's message": {r.server, list, "", access(revoked), "revoked", 0, 4 * mib},
	} {
		t.Run(name, func(t *testing.T) {
			body := &limittest.Endless{Head: c.head, Unit: strings.Repeat("a", 4096)}
			var got response
			limittest.Within(t, c.allocated, func() {
				got = r.answer(t.Context(), c.handler, http.MethodPost, c.target, io.LimitReader(body, 1<<30), c.headers...)
			})
			if !strings.Contains(got.body, c.mention) || body.Taken() > c.read {
				t.Errorf("read %d bytes, and answered %d %.300s", body.Taken(), got.status, got.body)
			}
		})
	}
}

// listOf joins numbered items.
func listOf(count int, format, separator string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, separator)
}

func TestARequestPastALimitIsRefusedInBoundedMemory(t *testing.T) {
	r := newE2BRig(t)
	native, path := r.newAPI(), pathOf(r.native)
	create := func(fields string) string { return `{"template":"base",` + fields + `}` }
	start := func(process string) string {
		var packed bytes.Buffer
		packer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // The level is valid.
		_, _ = io.WriteString(packer, `{"process":{"cmd":"a",`+process+`}}`)
		r.check(packer.Close())
		return string(binary.BigEndian.AppendUint32([]byte{1}, uint32(packed.Len()))) + packed.String()
	}
	headers := as(r.owner, edge.AccessTokenHeader, r.grant(edge.ForEnvd, r.box, r.owner.ID), "Connect-Content-Encoding", "gzip")
	for name, c := range map[string]struct {
		handler               http.Handler
		target, body, mention string
		allocated             int64
	}{
		"nesting":                     {native, sandboxes, strings.Repeat("[", mib-1), "32 deep", 16 * mib},
		"arguments":                   {native, path + "/commands", `{"command":[` + strings.Repeat("0,", 500_000) + `0]}`, "100000 values", 16 * mib},
		"variables":                   {native, sandboxes, create(`"env":{` + strings.Repeat(`"a":"",`, 140_000) + `"a":""}`), "100000 values", 16 * mib},
		"wrong types":                 {native, path + "/commands", `{"command":[` + strings.Repeat("0,", 99_000) + `0]}`, "expected string", 64 * mib},
		"labels":                      {native, sandboxes, create(`"metadata":{` + listOf(257, `"k%d":1`, ",") + `}`), "256", 16 * mib},
		"annotations":                 {native, sandboxes, create(`"annotations":{` + listOf(65, `"k%d":"v"`, ",") + `}`), "64", 16 * mib},
		"volumes":                     {native, sandboxes, create(`"volumes":[` + listOf(9, `{"volume":"v%[1]d","path":"/v%[1]d"}`, ",") + `]`), "8", 16 * mib},
		"secrets":                     {native, sandboxes, create(`"secrets":[` + listOf(50_000, `"S%d"`, ",") + `]`), "64", 64 * mib},
		"rules":                       {native, sandboxes, create(`"network_deny":[` + listOf(30_000, `{"domain":"h%d.test"}`, ",") + `]`), "1024 rules", 64 * mib},
		"forks":                       {native, path + ":fork", `{"count":1000000000}`, "100", 16 * mib},
		"a checkpoint":                {native, path + "/snapshots", `{"checkpoint":{"kind":"turn","prompt":"` + strings.Repeat("a", engine.MaxCheckpointBytes) + `"}}`, "64 KiB", 16 * mib},
		"a Dockerfile":                {native, builds, `{"template":"a","dockerfile":"` + strings.Repeat("#", engine.MaxDockerfileBytes+1) + `"}`, "512", 16 * mib},
		"E2B's nesting":               {r.server, "/sandboxes", `{"mcp":` + strings.Repeat("[", 4*mib-8), "32 deep", 32 * mib},
		"E2B's rules":                 {r.server, "/sandboxes", `{"templateID":"base","network":{"denyOut":[` + listOf(50_000, `"2001:db8::%x"`, ",") + `]}}`, "1024", 96 * mib},
		"E2B's forks":                 {r.server, "/sandboxes/" + string(r.box) + "/fork", `{"count":1000000000}`, "100", 16 * mib},
		"E2B's arguments, compressed": {r.server, "/process.Process/Start", start(`"args":[` + strings.Repeat(`"",`, 10*mib) + `""]`), "100000 values", 200 * mib},
		"E2B's gzip bomb":             {r.server, "/process.Process/Start", start(`"args":["` + strings.Repeat("a", 80*mib) + `"]`), "unpacks to more than", 300 * mib},
		"E2B's command":               {r.server, "/process.Process/Start", start(`"args":["` + strings.Repeat("a", engine.MaxCommandBytes) + `"]`), "2 MiB", 64 * mib},
	} {
		t.Run(name, func(t *testing.T) {
			kind := "application/json"
			if strings.HasSuffix(c.target, "/Start") {
				kind = connectStreamType
			}
			limittest.Within(t, c.allocated, func() {
				got := r.answer(t.Context(), c.handler, http.MethodPost, c.target, strings.NewReader(c.body), append(headers, "Content-Type", kind)...)
				message, _, _ := strings.Cut(got.body, `"request_id"`)
				if refused := got.status/100 == 4 || kind == connectStreamType; !refused || !strings.Contains(message, c.mention) {
					t.Errorf("got %d %.300s", got.status, got.body)
				}
			})
		})
	}
	r.get(sandboxes+"?"+listOf(33, "label=k%d", "&")).expect(400, "32")
	equal(t, decode[engine.Status](r.get("/v1/status"), 200).Sandboxes, 1)
	equal(t, r.door.knocks.Load(), 0)
}

// A request counts until its context ends, so requests that share one stand for as many open connections.
func TestOpenRequestsAreCountedByTheirOwner(t *testing.T) {
	r := newE2BRig(t)
	native, stranger, other := r.newAPI(), r.issue(`{"org":"other"}`), edge.Shorten(r.create(plain))
	access := func(box edge.ShortID, more ...string) []string {
		return append(more, edge.AccessTokenHeader, r.grant(edge.ForEnvd, box, ""))
	}
	for _, c := range []struct {
		handler      http.Handler
		target       string
		most         int
		ours, theirs []string
	}{
		{native, "/v1/events?stats=never", 1024, []string{"Authorization", "Bearer " + adminToken}, as(stranger)},
		{r.server, "/", slots.PerSandbox, access(r.box, edge.PortHeader, "80"), access(other, edge.PortHeader, "80")},
		{r.server, "/health", slots.PerSandbox, access(r.box), access(other)},
	} {
		open, closeAll := context.WithCancel(t.Context())
		visit := func(headers []string) response {
			return r.answer(open, c.handler, http.MethodGet, c.target, nil, headers...)
		}
		usual := visit(c.ours).status
		for range c.most - 1 {
			visit(c.ours).expect(usual)
		}
		visit(c.ours).expect(http.StatusTooManyRequests, fmt.Sprint("already has ", c.most))
		visit(c.theirs).expect(usual)
		closeAll()
		open, closeAll = context.WithCancel(t.Context())
		r.eventually("a place is free", func() bool { return visit(c.ours).status == usual })
		closeAll()
	}
}
