package powercut

import (
	"fmt"
	"os"
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/e2e/internal/kvmlab"
	"example.com/space/engine"
)

// writer makes numbered files without end. It counts one in "acked" only when its sync has returned.
const writer = `rm -rf acked written; mkdir written; i=0
while i=$((i+1)); do
	head -c 65536 /dev/urandom > written/$i && sha256sum written/$i > written/$i.sum && sync && echo $i > acked.new && mv acked.new acked
done`

// suspendUntil makes the engine die during a suspend, at the step after the given ones. Nothing is written or synced
// after that.
func (l laptop) suspendUntil(sandbox string, survived []string) (step string) {
	l.t.Helper()
	const script = `spaced=$(readlink /proc/$(pidof spaced)/exe); rm -f "$spaced.died"
printf '%s\n' "$1" > "$spaced.survived"
/mnt/bin/space suspend "$0" >/dev/null 2>&1 &
until [ -s "$spaced.died" ]; do sleep 0.1; done; cat "$spaced.died"`
	var stdout strings.Builder
	code, err := l.Run(l.t.Context(), kvmlab.Command{
		Args: []string{"sh", "-ec", script, sandbox, strings.Join(survived, "\n")}, Env: l.env, Stdout: &stdout, Stderr: l.t.Output(),
	})
	h.Check(l.t, err)
	h.Equal(l.t, "the script's code", code, 0)
	return stdout.String()
}

func TestPowerCutInTheMiddleOfWritesAndSuspends(t *testing.T) {
	lab, runtime := newLab(t, os.Getenv("SPACE_E2E_CRASH_BIN"))
	l := powerOn(t, lab, runtime)
	l.space("pool", "set", "base", "0")
	for _, name := range []string{"sleeper", "writer"} {
		l.space("create", "--name", name)
	}
	steps := []string{"queued suspend_sandbox", "hold announced", "guest held", "memory saved", "suspend synced", "suspend committed"}
	for at := 3; at < len(steps); at++ {
		l.sh("sleeper", fmt.Sprintf("echo %d > file; %s", at, h.CountScript(1)))
		l.sh("writer", "rm -f acked")
		l.space("exec", "writer", "-d", "--", "sh", "-c", writer)
		acked := l.sh("writer", `until [ -e acked ] && [ "$(cat acked)" -gt 2 ]; do sleep 0.5; done; cat acked`)
		h.Equal(t, "the step", l.suspendUntil("sleeper", steps[:at]), steps[at])
		l.Kill()

		l = powerOn(t, lab, runtime)
		l.sh("writer", "for i in $(seq "+acked+"); do sha256sum --quiet -c written/$i.sum; done")
		// A suspend syncs the guest's disk first. Its memory is there if the suspend was committed, and is reported
		// lost if not.
		counter, state := 0, engine.StateRunning
		if steps[at] == "suspend committed" {
			counter, state = 1, engine.StateSuspended
		}
		h.Eventually(t, "the sleeper is "+string(state), func() bool { return l.inspect("sleeper").State == state })
		h.Equal(t, "the counter and the file after "+steps[at], l.sh("sleeper", h.CountScript(0)+"; cat file"), fmt.Sprintf("%d\n%d", counter, at))
		if l.inspect("sleeper").ProcessesLost == nil && counter == 0 {
			t.Errorf("after %q the sleeper does not say that its processes were lost", steps[at])
		}
		for _, name := range []string{"sleeper", "writer"} {
			h.Equal(t, name+"'s filesystem errors", l.sh(name, "cat /sys/fs/ext4/vda/errors_count"), "0")
		}
	}
}
