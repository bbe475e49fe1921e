package envfile

import (
	"maps"
	"strings"
	"testing"

	utf "golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

func hostEnv(name string) (string, bool) { return "from host", name == "HOST" }

func TestParse(t *testing.T) {
	got, err := Parse([]byte(`# a comment
PLAIN=a b=c
  export SPACED = x  # why
export=word
URL=http://h/#top
EMPTY=
ONLY_COMMENT= # nothing
DOUBLE="a # \"b\"\n\d $HOME" # why
SINGLE='a\n"'
KEY="one
# two"
APOSTROPHE=it's
CURLY=“a”
HOST # a=b
UNSET
AGAIN=1
AGAIN=2`), hostEnv)
	want := map[string]string{
		"PLAIN": "a b=c", "SPACED": "x", "export": "word", "URL": "http://h/#top", "EMPTY": "", "ONLY_COMMENT": "",
		"DOUBLE": "a # \"b\"\n\\d $HOME", "SINGLE": `a\n"`, "KEY": "one\n# two", "APOSTROPHE": "it's", "HOST": "from host", "AGAIN": "2",
		"CURLY": "“a”",
	}
	if err != nil || !maps.Equal(got, want) {
		t.Fatalf("got %q, %v\nwant %q", got, err, want)
	}
}

func TestErrorsNameTheLineAndKeepItSecret(t *testing.T) {
	for _, line := range []string{
		"A: hunter2", "=hunter2", "A B=hunter2", `A="hunter2`, `A='x'hunter2`, "A=hunter2\xe9", "A\x00=\x00hunter2",
	} {
		_, err := Parse([]byte("OK=1\r\n\r\n"+line+"\r\nB=2\r\n"), hostEnv)
		if err == nil || !strings.Contains(err.Error(), "line 3") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", line, err)
		}
	}
}

func TestEveryWayOfSavingReadsTheSame(t *testing.T) {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\r", `\r`)
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.MapOf(rapid.StringMatching(`[A-Za-z_]\w{0,8}`), rapid.StringMatching(`[ -~\n\r\té世😀]{0,20}`)).Draw(t, "env")
		prefix, text := rapid.SampledFrom([]string{"", "export ", "\t"}).Draw(t, "prefix"), ""
		for name, value := range want {
			text += prefix + name + `="` + quote.Replace(value) + "\"\n"
		}
		text = strings.ReplaceAll(text, "\n", rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "line end"))
		encodings := append(utf.All[:1:1], utf.UTF8BOM, utf.UTF16(utf.LittleEndian, utf.UseBOM), utf.UTF16(utf.BigEndian, utf.UseBOM))
		data, err := rapid.SampledFrom(encodings).Draw(t, "encoding").NewEncoder().Bytes([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := Parse(data, hostEnv); err != nil || !maps.Equal(got, want) {
			t.Fatalf("%q: got %q, %v", data, got, err)
		}
	})
}
