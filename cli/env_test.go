package cli

import (
	"strings"
	"testing"
)

func TestTheE2BKeyIsSetOnlyWithEveryAddress(t *testing.T) {
	m := newMockEngine(t, nil)
	addresses := []string{"E2B_API_URL", "E2B_SANDBOX_URL", "E2B_VOLUME_API_URL"}
	for listener, domain := range map[string]string{"http://127.0.0.1:7415": "localhost:7415", "https://e2b.test": "e2b.test", "": ""} {
		cmd := m.space("env")
		cmd.Env = append(cmd.Env, "SPACE_E2B_URL="+listener)
		got := resultOf(cmd)
		want := variables{"E2B_DOMAIN": domain, "E2B_API_KEY": "", "E2B_DEBUG": ""}
		for _, name := range addresses {
			want[name] = listener
		}
		if listener != "" {
			want["E2B_API_KEY"] = "e2b_736563726574"
		}
		if got.code != 0 || !strings.HasPrefix(got.stdout, want.script()) || strings.Contains(got.stdout, "unset E2B_API_KEY\n") != (listener == "") {
			t.Errorf("with %q: %+v", listener, got)
		}
	}
}

func TestEnvPrintsNothingForAListenerThatCannotWork(t *testing.T) {
	m := newMockEngine(t, nil)
	for listener, mention := range map[string]string{
		"127.0.0.1:7415": "not of the form", "http://127.0.0.1:7415/prefix": "not of the form", "https://e2b.test": "on this host", "": "on this host",
	} {
		cmd := m.space("env", "--tls")
		cmd.Env = append(cmd.Env, "SPACE_E2B_URL="+listener)
		if got := resultOf(cmd); got.code != 1 || got.stdout != "" || !strings.Contains(got.stderr, mention) {
			t.Errorf("with %q: %+v", listener, got)
		}
	}
}
