package netpolicy

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"example.com/space/engine"
)

const sample = `version: v1
egress:
  default_action: deny
  packages: true
  allow:
    - "*.a.test:443"
    - domain: b.test # a comment
      ports: 443
      methods: [GET]
  deny:
    - 192.0.2.0/24
`

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	crlf := strings.ReplaceAll(sample, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	for _, text := range []string{sample, crlf, "\ufeff" + crlf, utf16, "---\n" + sample + "---\n"} {
		policy, err := Parse([]byte(text))
		if got := fmt.Sprint(policy); err != nil || got != "{v1 {deny true [*.a.test:443 b.test:443 (GET)] [192.0.2.0/24]}}" {
			t.Errorf("%q: got %s, %v", text, got, err)
		}
	}
}

func TestAMistakeIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		strings.Replace(sample, "methods", "method", 1):                    "line 9: field method not found",
		sample + "  deny: []":                                              `line 12: mapping key "deny" already defined at line 10`,
		`{"egress": {"allow": [], "allow": []}}`:                           `"allow" already defined`,
		strings.ReplaceAll(sample, `"`, ""):                                "wildcard in quotes",
		strings.Replace(sample, "ports: 4", "ports: x", 1):                 "line 8: a port",
		strings.Replace(sample, "ports: 443", "ports:", 1):                 "line 8: ports is empty",
		strings.Replace(sample, "[GET]", "[]", 1):                          "line 9: methods is empty",
		sample + "---\n" + sample:                                          "second policy",
		"egress: {deny: [a.test]}":                                         "default_action",
		"```yaml\n" + sample + "```":                                       "not YAML",
		strings.Replace(sample, " v1", "\u00a0v1", 1):                      "line 2",
		"// ours\n" + sample:                                               "line 2",
		"# nothing\n":                                                      "empty",
		"- a.test":                                                         "line 1: cannot unmarshal !!seq",
		strings.Replace(sample, "[GET]", "[~]", 1):                         "line 9: a list item",
		strings.Replace(sample, "b.test", "b\xe9.test", 1):                 "not UTF-8",
		"egress: {default_action: deny, allow: {domain: a.test, port: 1}}": "field port not found",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestWhatTheAPIWritesReadsBack(t *testing.T) {
	word := rapid.StringMatching(`[a-z0-9*./:#-]{1,12}`)
	rules := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) engine.Destination {
		return engine.Destination{
			IP: word.Draw(t, "ip"), CIDR: word.Draw(t, "cidr"), Domain: word.Draw(t, "domain"), WildcardDomain: word.Draw(t, "wildcard"),
			Ports:   rapid.SliceOfN(rapid.Uint16Min(1), 1, 3).Draw(t, "ports"),
			Methods: rapid.SliceOfN(word, 1, 2).Draw(t, "methods"), PathPrefixes: rapid.SliceOfN(word, 1, 2).Draw(t, "paths"),
			Passthrough: rapid.Bool().Draw(t, "passthrough"), Private: rapid.Bool().Draw(t, "private"),
		}
	}), 1, 3)
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SampledFrom([]engine.NetworkPreset{engine.NetworkOpen, engine.NetworkPackages}).Draw(t, "preset").Policy()
		want.Egress.Allow, want.Egress.Deny = rules.Draw(t, "allow"), rules.Draw(t, "deny")
		data, _ := json.MarshalIndent(want, "", rapid.SampledFrom([]string{"", "  ", "\t"}).Draw(t, "indent"))
		if got, err := Parse(data); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s: got %+v, %v", data, got, err)
		}
	})
}

func TestOverlap(t *testing.T) {
	for pair, want := range map[string]bool{
		"*.a.test X.A.test.": true, "*.a.test a.test": false, "*.a.test xa.test": false, "*.a.test *.b.a.test": true,
		"a.test a.test:443": true, "a.test:80 a.test:443": false, "a.test/v1 a.test/v1/x": true, "a.test/v1 a.test/v10": false,
		"192.0.2.0/24 192.0.2.7:22": true, "192.0.2.0/24 a.test": false, "*.xn--bcher-kva.test x.Bücher.test": true,
	} {
		first, second, _ := strings.Cut(pair, " ")
		a, _ := engine.ParseDestination(first)
		b, _ := engine.ParseDestination(second)
		if Overlap(a, b) != want || Overlap(b, a) != want {
			t.Errorf("%s: want %t", pair, want)
		}
	}
}
