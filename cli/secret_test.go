package cli

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"example.com/space/engine"
)

// takeSecrets returns what the mock is asked to store as KEY.
func (m *mockEngine) takeSecrets() <-chan engine.SetSecret {
	taken := make(chan engine.SetSecret, 1)
	m.HandleFunc("PUT /v1/secrets/KEY", func(w http.ResponseWriter, r *http.Request) {
		var request engine.SetSecret
		_ = json.NewDecoder(r.Body).Decode(&request)
		taken <- request
		reply(engine.Secret{Name: "KEY", Hosts: request.Hosts})(w, r)
	})
	return taken
}

func TestASecretIsReadAsPeopleSaveIt(t *testing.T) {
	m := newMockEngine(t, nil)
	taken := m.takeSecrets()
	for stdin, complaint := range map[string]string{
		"hunter": "", "hunter\n": "", "\uFEFFhunter\r\n": "", "\xff\xfeh\x00u\x00n\x00t\x00e\x00r\x00\r\x00\n\x00": "",
		"": "empty", "hunter\ntwo\n": "line break", "h\x00u\x00": "control character", "hunter\xff": "UTF-8", strings.Repeat("hunter", 9999): "too long",
	} {
		cmd := m.space("secret", "set", "KEY", "--host", "a.test", "--scope", "sandbox:dev")
		cmd.Stdin = strings.NewReader(stdin)
		got := resultOf(cmd)
		if (got.code == 0) != (complaint == "") || !strings.Contains(got.stderr, complaint) || strings.Contains(got.stdout+got.stderr, "hunter") {
			t.Fatalf("%.20q: %+v", stdin, got)
		}
		if complaint == "" {
			if request := <-taken; request.Value != "hunter" || request.Scope != engine.SandboxScope(mockSandbox) {
				t.Errorf("%q was sent as %+v", stdin, request)
			}
		}
	}
	for _, line := range []string{"secret set KEY hunter", "secret set KEY=hunter", "secret set KEY --scope=", "secret set KEY --rate 5"} {
		if got := m.run(line); got.code != 2 || strings.Contains(got.stderr, "hunter") {
			t.Errorf("%s: %+v", line, got)
		}
	}
}

func TestATypedSecretIsNotShown(t *testing.T) {
	m := newMockEngine(t, nil)
	taken := m.takeSecrets()
	for keys, code := range map[string]int{"hunterx\x7f\r": 0, "hunter\x03": 1} {
		screen := onTerminal(t, m.space("secret", "set", "KEY"))
		screen.await("Value of KEY")
		screen.press(keys)
		if shown := screen.finish(code); strings.Contains(shown, "hunter") {
			t.Errorf("the terminal shows %q", shown)
		}
	}
	if len(taken) != 1 || (<-taken).Value != "hunter" {
		t.Error("the typed value was not sent")
	}
}

func TestTheAuditEscapesAGuestsText(t *testing.T) {
	m := newMockEngine(t, nil)
	m.Handle("GET /v1/secrets:audit", page(engine.SecretAuditRecord{Name: "KEY", Path: "/\x1b[2J\u009b"}, engine.SecretAuditRecord{Name: "OLDER"}))
	for _, line := range []string{"secret audit -n 1", "secret audit KEY -n 1 --json"} {
		if got := m.run(line); !strings.Contains(got.stdout, "[2J") || strings.ContainsAny(got.stdout, "\x1b\u009b") || strings.Contains(got.stdout, "OLDER") {
			t.Errorf("%s: %+v", line, got)
		}
	}
}
