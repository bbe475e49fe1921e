package mask

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf16"

	"pgregory.net/rapid"
)

const key = "sk-ant-api03-R7vQx2Lm9Zt/B4kWc8HyN3d+Fj6PsG1aUe5XoV0iTqKbM2wY=="

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ignore(string) {}

func setFor(value string) *Set { return NewSet(Secret{Name: "KEY", Value: value}) }

func copierFor(value string) Copier {
	return Copier{Set: setFor(value), Report: ignore, Decompressors: make(chan struct{}, 1)}
}

func stars(text string) string { return strings.Repeat("*", len(text)) }

func pick[T any](t *rapid.T, from ...T) T { return rapid.SampledFrom(from).Draw(t, "pick") }

// drawKey returns a key with a public prefix. Its random part comes from a hash, since rapid prefers repetitive strings.
func drawKey(t *rapid.T) (prefix, random string) {
	digits := []rune(base64.RawStdEncoding.EncodeToString(noise(rapid.Uint64().Draw(t, "seed"), rapid.IntRange(24, 60).Draw(t, "size"))))
	for range rapid.IntRange(0, 3).Draw(t, "odd") {
		digits[rapid.IntRange(1, len(digits)-2).Draw(t, "at")] = pick(t, []rune(` "'<>=:~/+-_.é😀`)...)
	}
	return pick(t, "", "sk-ant-api03-", "github_pat_"), "Q" + string(digits)
}

// escapers each spell one character.
var escapers = [][]func(rune) string{
	{
		func(r rune) string { return url.QueryEscape(string(r)) },
		func(r rune) string { return eachByte("%%%02x", r) },
		func(r rune) string { return eachByte("%%%02X", r) },
	},
	{
		func(r rune) string {
			quoted := must(json.Marshal(string(r)))
			return strings.ReplaceAll(string(quoted[1:len(quoted)-1]), "/", `\/`)
		},
		func(r rune) (escaped string) {
			for _, unit := range utf16.Encode([]rune{r}) {
				escaped += fmt.Sprintf(`\u%04X`, unit)
			}
			return escaped
		},
		func(r rune) string { return eachByte(`\x%02x`, r) },
		func(r rune) string { return eachByte(`\%03o`, r) },
	},
	{
		func(r rune) string {
			return strings.NewReplacer("/", "&sol;", "+", "&plus;").Replace(html.EscapeString(string(r)))
		},
		func(r rune) string { return fmt.Sprintf("&#%d;", r) },
		func(r rune) string { return fmt.Sprintf("&#x%X;", r) },
	},
}

func eachByte(format string, r rune) (escaped string) {
	for _, b := range []byte(string(r)) {
		escaped += fmt.Sprintf(format, b)
	}
	return escaped
}

// drawEscaped uses one family of escapes, in any mix, or its usual escapes alone.
func drawEscaped(t *rapid.T, text string, mixed bool) (escaped string) {
	family := pick(t, escapers...)
	if !mixed {
		family = family[:1]
	}
	for _, r := range text {
		escaped += pick(t, family...)(r)
	}
	return escaped
}

func drawCut(t *rapid.T, text string) io.Reader {
	var chunks []io.Reader
	for largest := pick(t, 1, 5, 1000); text != ""; {
		size := rapid.IntRange(1, min(largest, len(text))).Draw(t, "chunk")
		chunks, text = append(chunks, strings.NewReader(text[:size])), text[size:]
	}
	return io.MultiReader(chunks...)
}

func maskInChunks(t *rapid.T, value, text string) string {
	var got strings.Builder
	if err := copierFor(value).Body(t.Context(), &got, drawCut(t, text), Complete); err != nil {
		t.Fatal(err)
	}
	return got.String()
}

func TestEveryEscapedSpellingIsMaskedWhereverItIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		prefix, random := drawKey(t)
		spelled := drawEscaped(t, prefix+random, true)
		if pick(t, false, true) {
			spelled = drawEscaped(t, spelled, false)
		}
		before, after := pick(t, "", `{"error": "bad key `, "key=", "abc"), pick(t, "", `"}`, "&next=1", "abc", "\nid: 5\n\n")
		if got := maskInChunks(t, prefix+random, before+spelled+after); got != before+stars(spelled)+after {
			t.Fatalf("%q became %q", before+spelled+after, got)
		}
	})
}

func TestBase64AndHexAreMaskedAtAnyAlignment(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		prefix, random := drawKey(t)
		value := prefix + random
		inner := pick(t, value, url.QueryEscape(value))
		before := strings.Repeat("!", rapid.IntRange(0, 20).Draw(t, "before"))
		plain := []byte(before + inner + pick(t, "", "!", "!!", "!!!!!!!!"))
		encoded, bits := hex.EncodeToString(plain), 4
		if encoding := pick(t, nil, base64.StdEncoding, base64.RawURLEncoding); encoding != nil {
			encoded, bits = encoding.EncodeToString(plain), 6
		} else if pick(t, false, true) {
			encoded = strings.ToUpper(encoded)
		}
		// Every digit that has a bit of the secret is masked, and no other.
		first, end := len(before)*8/bits, ((len(before)+len(inner))*8+bits-1)/bits
		want := encoded[:first] + stars(encoded[first:end]) + encoded[end:]
		width, lineBreak := pick(t, 1000, 76, 64, 7), pick(t, "\n", "\r\n", `\n`, "\n    ")
		wrap := func(text string) string {
			return regexp.MustCompile(fmt.Sprintf(".{%d}", width)).ReplaceAllString(text, "${0}"+lineBreak)
		}
		got := maskInChunks(t, value, `"`+wrap(encoded)+`"`)
		// A line break within the secret may be masked too.
		digits := regexp.MustCompile(fmt.Sprintf("(?s)(.{%d}).{%d}", width, len(lineBreak))).ReplaceAllString(got[1:len(got)-1], "$1")
		if digits != want {
			t.Fatalf("%q became %q", wrap(encoded), got)
		}
	})
}

func TestLongFragmentsAreMasked(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		prefix, random := drawKey(t)
		const shortest = 24 // allows for the parts of a key that happen to look like a word or a number
		characters := []rune(random)
		start := rapid.IntRange(0, len(characters)-shortest).Draw(t, "start")
		end := rapid.IntRange(start+shortest, len(characters)).Draw(t, "end")
		fragment := string(characters[start:end])
		if start == 0 {
			fragment = prefix + fragment
		}
		fragment = pick(t, fragment, drawEscaped(t, fragment, true))
		after := pick(t, ")", "\nid: 5")
		if strings.Contains(strings.ToLower(random), strings.ToLower(string(characters[end-1]))+"i") { // the line would continue the key
			after = ")"
		}
		if got := maskInChunks(t, prefix+random, "("+fragment+after); got != "("+stars(fragment)+after {
			t.Fatalf("%q became %q", fragment, got)
		}
	})
}

func TestWeakKeysAreMaskedWithoutTheirEnds(t *testing.T) {
	for _, value := range []string{
		"value-m6wkpmbv-fjjsabcd", "sk-test-secret-value-1234567890", "correct-horse-battery-staple", "B4kWc8HyN3dFj6",
		"value-pyuxwaak-q46t6fdt", "value-nkhghscr-mmbdkqkt", "9f86d081884c7d65", "9f86d081884c7d659a2feaa0c55ad015:x-oauth-basic",
	} {
		for _, fragment := range []string{value[:len(value)-4], value[4:]} {
			if got := setFor(value).Text(fragment, ignore); got != stars(fragment) {
				t.Errorf("%q became %q", fragment, got)
			}
		}
	}
}

func TestOtherSpellings(t *testing.T) {
	inBase64 := func(text string) string { return base64.RawStdEncoding.EncodeToString([]byte(text)) }
	for _, c := range []struct{ value, text string }{
		{key, strings.ToUpper(key)}, {key, strings.ReplaceAll(key, "+", " ")}, {key, key[:len(key)-4]}, {key, key[20:36]},
		{key, inBase64(inBase64(key))}, {key, url.QueryEscape(inBase64(key))}, {key, fmt.Sprintf("% x", key)},
		{key, strings.Join(strings.Split(key, ""), "\x00")}, {key, key[:30] + "\n" + key[30:]},
		{"hunter2", "hunter2"}, {"hunter2", inBase64("hunter2")}, {"pw", "pw"}, {`\`, `\`},
		{`a%41b\n&amp;/z`, `a%41b\n&amp;/z`}, {`a%41b\n&amp;/z`, url.QueryEscape(`a%41b\n&amp;/z`)}, {`a%41b\n&amp;/z`, `a%41b\\n\u0026amp;\/z`},
	} {
		if got := setFor(c.value).Text("("+c.text+")", ignore); strings.Trim(got, "*\n\x00") != got || strings.Trim(got[1:len(got)-1], "*\n\x00") != "" {
			t.Errorf("%q became %q", c.text, got)
		}
	}
	if got := setFor("41bc99").Text("100%41bc99", ignore); got != "100%******" {
		t.Errorf("behind a percent sign it became %q", got)
	}
}

func TestPublicPartsOfAKeyAreNotMasked(t *testing.T) {
	const claims = "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.eyJpc3MiOiJzZXJ2aWNlIiwicm9sZSI6ImFkbWluIn0."
	for value, text := range map[string]string{
		key: "Keys look like sk-ant-api03-XXXXXXXXXXXXXXXXXXXX, and yours is sk-ant-api03-R7v...2wY==",
		claims + "B4kWc8HyN3dFj6PsG1aUe5XoV0iTqKbM2wY":         "a session: " + claims + "Zt9mL2xQv7RhC4nDr9SgE6uLf3AxO8pIv1t",
		"someone.1987@example.com:B4kWc8HyN3dFj6PsG1aUe5XoV0i": "signed in as someone.1987@example.com: welcome",
		"someone.1987@example.com:hunter2":                     "signed in as someone.1987@example.com",
		"sk-ant-api03-abcd1234":                                "sk-ant-api03-...",
		"my-production-database-key-B4kWc8HyN3dFj6PsG1":        "the production-database is up",
	} {
		if got := setFor(value).Text(text, func(string) { t.Errorf("%q was reported", text) }); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

// A guest that knows a part of a key, and can have it repeated, must not learn whether it has guessed the next character.
func TestTheMaskDoesNotConfirmAGuess(t *testing.T) {
	set := setFor(key)
	for known := 1; known < len(key); known++ {
		confirmed := strings.Count(set.Text(key[:known+1], ignore), "*") != strings.Count(set.Text(key[:known]+"z", ignore), "*")
		if alreadyMasked := set.Text(key[:known], ignore) != key[:known]; confirmed && alreadyMasked {
			t.Errorf("the character after %q can be guessed", key[:known])
		}
	}
}

func TestMaskedJSONStaysValid(t *testing.T) {
	const value = "/B4kWc8HyN3d+Fj6PsG1aUe5/"
	if got := setFor(value).Text(`{"a": "\\\/B4kWc8HyN3d\u002bFj6PsG1aUe5\/", "b": "\"x"}`, ignore); !json.Valid([]byte(got)) || strings.Contains(got, "B4k") {
		t.Error(got)
	}
}

func TestHeaderNamesAreMasked(t *testing.T) {
	const value = "B4kWc8HyN3dFj6PsG1aUe5"
	header := http.Header{}
	header.Set("X-"+value, value)
	if setFor(value).Header(header, ignore); len(header) != 1 || !slices.Equal(header["X-"+stars(value)], []string{stars(value)}) {
		t.Error(header)
	}
}

// paced writes each chunk and pauses, and returns what had been passed on after each pause.
func paced(t *testing.T, pacing Pacing, pause time.Duration, chunks ...string) (seen []string) {
	synctest.Test(t, func(*testing.T) {
		var got bytes.Buffer
		s := setFor(key).newStream(&got, pacing, ignore)
		defer s.abandon()
		for _, chunk := range chunks {
			must(s.Write([]byte(chunk)))
			time.Sleep(pause)
			s.mu.Lock()
			seen = append(seen, got.String())
			s.mu.Unlock()
		}
	})
	return seen
}

func TestNoByteOfASecretPassesDuringAPause(t *testing.T) {
	for _, spelled := range []string{key, url.QueryEscape(key), eachByte("%%%02x", 's') + key[1:], hex.EncodeToString([]byte(key)),
		base64.RawStdEncoding.EncodeToString([]byte(key))} {
		for pacing, pause := range map[Pacing]time.Duration{Complete: time.Hour, Events: time.Hour, Interactive: longPause - time.Second} {
			for cut := 1; cut < len(spelled); cut++ {
				if seen := paced(t, pacing, pause, "("+spelled[:cut], spelled[cut:]+")"); seen[1] != "("+stars(spelled)+")" {
					t.Errorf("pacing %d, cut after %q: %q", pacing, spelled[:cut], seen)
				}
			}
		}
	}
}

func TestStreamsAreNotHeldUp(t *testing.T) {
	for pause, chunks := range map[time.Duration][]string{
		0:              {"data: keys\n\n", "data: sk-ant-api03-\r\n\r\n", `{"text": "sk"}` + "\n"},
		2 * shortPause: {"hello", "data: the keys\n", "tick 7\n"},
		2 * longPause:  {"a task", "50%"},
	} {
		for _, chunk := range chunks {
			if seen := paced(t, Interactive, pause, chunk); seen[0] != chunk {
				t.Errorf("after %v, %q of %q had arrived", pause, seen[0], chunk)
			}
		}
	}
}

func FuzzMaskingKeepsLengths(f *testing.F) {
	f.Add(key, `%2\u00&#x`+key[:40]+`\ud83d\ude00`)
	f.Fuzz(func(t *testing.T, value, text string) {
		if value == "" {
			return
		}
		set := setFor(value)
		set.tails.openingIn([]byte(text))
		if got := set.Text(text+value, ignore); len(got) != len(text+value) {
			t.Fatalf("%q became %q", text+value, got)
		}
	})
}
