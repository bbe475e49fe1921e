//go:build e2e

package e2e

import (
	_ "embed"
	"os"
	"path/filepath"
	"slices"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

var (
	//go:embed testdata/rough/connections.py
	connectionsScript string
	//go:embed testdata/rough/firewall.py
	firewallScript string
)

// rough starts a parallel test of the suite of guests that misbehave.
func rough(t *testing.T) {
	if os.Getenv("SPACE_E2E_ROUGH") == "" {
		t.Skip("keeps the CPUs busy for minutes: run `make test-rough`")
	}
	direct(t)
}

// All of it stays inside a small guest that has no network, and ends with that guest.
func TestRoughGuest(t *testing.T) {
	rough(t)
	host, neighbour := space.Host(t), space.Create(t, "--net", "none")
	slow := []string{"fork bomb", "full disk", "flood of output", "flood on the console"}
	stillAnswers := func(box h.Sandbox) {
		box.Is(engine.StateRunning)
		box.Sh("true")
	}
	for name, misbehave := range map[string]func(*testing.T, h.Sandbox){
		"fork bomb": func(t *testing.T, box h.Sandbox) {
			bomb := box.Start(`echo lit; exec bash -c 'f() { f | f & }; f; sleep 20' 2>/dev/null`)
			bomb.Expect("lit")
			h.Equal(t, "the neighbour's answer meanwhile", neighbour.Sh("sleep 10; echo well"), "well")
			box.Is(engine.StateRunning)
		},
		"memory hog": func(t *testing.T, box h.Sandbox) {
			space.Run(t, "exec", box.ID, "--", "tail", "/dev/zero").Fails(137, "out of memory") // It keeps its one endless line.
			stillAnswers(box)
		},
		"full disk": func(t *testing.T, box h.Sandbox) {
			box.Sh("sudo fallocate -l 1T /fill 2>/dev/null || true; ! sudo dd if=/dev/zero of=/rest bs=1M 2>/dev/null")
			file := filepath.Join(t.TempDir(), "file")
			h.Check(t, os.WriteFile(file, []byte(randomBytes(8<<20)), 0o600))
			space.Run(t, "cp", file, box.ID+":file").Fails(1, "full")
			box.Sh("test ! -e file")
			stillAnswers(box)
		},
		"flood of output": func(t *testing.T, box h.Sandbox) {
			box.Spawn("head -c 200M /dev/zero; touch done")
			box.Await("test -e done")
			h.Equal(t, "the output is kept within 64 MiB", bytesUnder(t, host.InPool("sandboxes", box.ID, "processes")) < 64<<20, true)
			stillAnswers(box)
		},
		"flood on the console": func(_ *testing.T, box h.Sandbox) {
			box.Sh(`sudo timeout 10 sh -c 'yes >/dev/console' || test $? = 124`)
			stillAnswers(box)
		},
		"thousands of connections": func(t *testing.T, box h.Sandbox) {
			const bound, slack = 1024, 128
			before := host.Descriptors()
			h.Start(t, space.Command("exec", box.ID, "-u", "root", "--", "python3", "-c", connectionsScript, "3000")).Expect("3000 are open")
			h.Eventually(t, "the gateway has taken its fill", func() bool { return host.Descriptors() > before+bound-slack })
			h.Equal(t, "the gateway's answer to the neighbour", neighbour.Sh("curl -so /dev/null -w '%{http_code}' http://refused.test"), "403")
			stillAnswers(box)
			if now := host.Descriptors(); now > before+bound+slack {
				t.Errorf("the engine has %d descriptors, up from %d", now, before)
			}
			box.Do("restart")
			h.Eventually(t, "the gateway has let them go", func() bool { return host.Descriptors() < before+slack })
		},
		"firewall that drops everything": func(t *testing.T, box h.Sandbox) {
			const send = `bash -c 'echo >/dev/udp/127.0.0.1/9' 2>/dev/null`
			box.Sh(send)
			box.Do("exec", "-u", "root", "--", "python3", "-c", firewallScript)
			box.Sh("! " + send)
			space.Pipe(t, "input", "exec", "-i", box.ID, "--", "tee", "file").Is(0, "input", "")
			box.Do("suspend")
			h.Contains(t, space.Must(t, "cp", box.ID+":file", "-"), "input")
			box.Sh("! " + send)
			stillAnswers(box)
		},
		"signals to the agent": func(_ *testing.T, box h.Sandbox) {
			box.Sh("for signal in STOP KILL TERM; do sudo kill -$signal 1; done")
			stillAnswers(box)
		},
		"kernel panic": func(t *testing.T, box h.Sandbox) {
			box.Sh("echo kept > file; sync")
			space.Run(t, "exec", box.ID, "-u", "root", "--", "sh", "-c", "echo c > /proc/sysrq-trigger").Fails(125, "space restart")
			box.Becomes(engine.StateFailed)
			h.Contains(t, box.Do("logs", "--console"), "Kernel panic")
			box.Do("restart")
			h.Equal(t, "the file", box.Sh("cat file"), "kept")
		},
	} {
		t.Run(name, func(t *testing.T) {
			if slices.Contains(slow, name) {
				h.Long(t)
			}
			box := smallSandbox(t, space)
			misbehave(t, box)
			h.Equal(t, "the neighbour's answer", neighbour.Sh("echo well"), "well")
			box.Do("rm", "--force")
		})
	}
}

func smallSandbox(t *testing.T, in *h.Engine) h.Sandbox {
	return in.Create(t, "--memory", "256MiB", "--disk", "1GiB", "--net", "none")
}

func bytesUnder(t *testing.T, dir string) (total int64) {
	h.Check(t, filepath.Walk(dir, func(_ string, info os.FileInfo, err error) error {
		if err == nil {
			total += info.Size()
		}
		return err
	}))
	return total
}
