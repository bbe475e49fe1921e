package engine_test

import (
	"encoding/json"
	"maps"
	"math"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"example.com/space/engine"
)

func refusesAll[T any](t *testing.T, parse func(string) (T, error), texts ...string) {
	t.Helper()
	for _, text := range texts {
		if got, err := parse(text); engine.CodeOf(err) != engine.CodeInvalidRequest {
			t.Errorf("%q gives %v, %v; want invalid_request", text, got, err)
		}
	}
}

func TestIDsSortByAgeAndParse(t *testing.T) {
	var last engine.SandboxID
	for range 1000 {
		id := engine.NewSandboxID()
		parsed, err := engine.ParseSandboxID(engine.SandboxIDPrefix + strings.ToUpper(string(id[4:])))
		if err != nil || parsed != id || id <= last {
			t.Fatalf("%s after %s parses as %s, %v", id, last, parsed, err)
		}
		last = id
	}
	id := string(last)
	refusesAll(t, engine.ParseSandboxID, "", "sbx_", id[4:], id[:39], id+"0", id+"\n", strings.ReplaceAll(id, "-", ""),
		"sbx_{"+id[4:]+"}", string(engine.NewProcessID()))
	refusesAll(t, engine.ParseOperationID, id)
	refusesAll(t, engine.ParseProcessID, id)
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "30s": 30 * time.Second, "1.5m": 90 * time.Second, "1H 30M": 90 * time.Minute, "2d": 48 * time.Hour, "0.5d1h": 13 * time.Hour,
	} {
		if got, err := engine.ParseDuration(text); err != nil || time.Duration(got) != want {
			t.Errorf("%q gives %v, %v; want %v", text, got, err, want)
		}
	}
	refusesAll(t, engine.ParseDuration, "", "30", "d", "-1s", "-1d", "1d-1h", "nand", "infd", "1d1d", "200000d", "106751d24h")
	rapid.Check(t, func(t *rapid.T) {
		unit := rapid.SampledFrom([]time.Duration{1, time.Second, time.Minute, time.Hour}).Draw(t, "unit")
		want := engine.Duration(time.Duration(rapid.Int64Range(0, math.MaxInt64).Draw(t, "nanoseconds")).Truncate(unit))
		if got, err := engine.ParseDuration(want.String()); err != nil || got != want {
			t.Fatalf("%s comes back as %s, %v", want, got, err)
		}
	})
}

func TestTemplateRefs(t *testing.T) {
	for text, want := range map[string]engine.TemplateRef{
		"seed":                     {Name: "base", Tag: "latest"},
		"team/py:3.13":             {Name: "team/py", Tag: "3.13"},
		"base@sha256:0123456789ab": {Name: "base", DigestPrefix: "sha256:0123456789ab"},
	} {
		if got, err := engine.ParseTemplateRef(text); err != nil || got != want {
			t.Errorf("%q gives %+v, %v", text, got, err)
		}
	}
	refusesAll(t, engine.ParseTemplateRef, "", "Base", "base:", ":v1", "base\n", "../base", "a:b:c", "base@sha256:0123", "a:b@sha256:0123456789ab")
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[a-z][a-z0-9/._-]{0,9}(:latest|:[A-Za-z0-9]{1,5}|@sha256:[0-9a-f]{12,64})?`).Draw(t, "text")
		ref, err := engine.ParseTemplateRef(text)
		again, _ := engine.ParseTemplateRef(ref.String())
		if err != nil || again != ref || (ref.Tag == "") == (ref.DigestPrefix == "") {
			t.Fatalf("%q gives %+v, %v, then %+v", text, ref, err, again)
		}
	})
}

func TestMetadataKeepsItsKinds(t *testing.T) {
	parse := func(text string) (metadata engine.Metadata, err error) {
		err = json.Unmarshal([]byte(text), &metadata)
		return metadata, err
	}
	refusesAll(t, parse, `{"a":null}`, `{"a":1.5}`, `{"a":[]}`, `{"a":{}}`, `{"a":9223372036854775808}`)
	value := rapid.OneOf(
		rapid.Map(rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"1", "true", "null"})), engine.StringValue),
		rapid.Map(rapid.Int64(), engine.IntValue), rapid.Map(rapid.Bool(), engine.BoolValue))
	rapid.Check(t, func(t *rapid.T) {
		want := engine.Metadata(rapid.MapOf(rapid.String(), value).Draw(t, "metadata"))
		data, _ := json.Marshal(want)
		if got, err := parse(string(data)); err != nil || !maps.Equal(got, want) {
			t.Fatalf("%s comes back as %v, %v", data, got, err)
		}
	})
}

func TestManifests(t *testing.T) {
	good := `{"format_version":1,"architecture":"amd64","rootfs":{"digest":"sha256:` + strings.Repeat("a", 64) + `","size":1,"image_size":2}}`
	parse := func(text string) (engine.Digest, error) {
		_, digest, err := engine.ParseManifest([]byte(text))
		return digest, err
	}
	digest, err := parse(good)
	if respaced, _ := parse(good + "\n"); err != nil || !digest.Valid() || !respaced.Valid() || respaced == digest {
		t.Errorf("digests %s and %s (%v) should be valid, and follow the exact bytes", digest, respaced, err)
	}
	swap := func(old, with string) string { return strings.Replace(good, old, with, 1) }
	refusesAll(t, parse, "", "{}", good[:len(good)-1], swap("amd64", "arm64"), swap(":aaa", ":../"), swap(`"size":1`, `"size":0`),
		swap(":2}", ":9223372036854775807}"))
	if _, err := parse(`{"format_version":3,"rootfs":[]}`); engine.CodeOf(err) != engine.CodeFailedPrecondition {
		t.Errorf("a newer format gives %v", err)
	}
}
