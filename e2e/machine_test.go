//go:build e2e

package e2e

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/engine"
)

// awkward has all that a shell, sudoers or systemd could take for syntax.
const awkward = "a 'b' \"c\" $HOME `id` #d %e \\f\nsecond line"

func buildFrom(t *testing.T, dockerfile string, flags ...string) string {
	t.Helper()
	name := unique("built")
	space.Pipe(t, dockerfile, append([]string{"template", "build", "-", "-t", name}, flags...)...).OK()
	return name
}

func TestVariablesHoldHoweverYouComeIn(t *testing.T) {
	long(t)
	template := buildFrom(t, `FROM base
USER root
COPY --chmod=755 <<'END' /opt/tool/bin/tool
#!/bin/sh
printf '%s|%s|%s|%s' "$FROM_IMAGE" "$OWN" "$REQUESTS_CA_BUNDLE" "$HOME"
END
ENV PATH=/opt/tool/bin:$PATH FROM_IMAGE=yes HOME=/home/user
USER user
`)
	box := space.Create(t, template, "-e", "OWN="+awkward)
	const want = "yes|" + awkward + "|/etc/ssl/certs/ca-certificates.crt|"
	check := func() {
		space.Pipe(t, "tool\n", "shell", box.ID).Is(0, want+"/home/user", "")
		for way, home := range map[string]string{
			"bash -lc tool": "/home/user", "env -i HOME=/ sh -lc tool": "/", "sudo tool": "/root", "sudo -i tool": "/root",
			"sudo su -c tool": "/root", "sudo su - user -c tool": "/home/user",
		} {
			space.Run(t, "exec", box.ID, "--", "sh", "-c", way).Is(0, want+home, "")
		}
	}
	check()
	h.Contains(t, box.Sh("sudo visudo --check; OWN=mine sudo su -c tool"), "|mine|")
	space.Run(t, "exec", box.ID, "-e", "PATH=/given:/usr/bin:/bin", "--", "sh", "-lc", "echo ${PATH%%:*}").Is(0, "/given\n", "")
	box.Do("restart")
	check()
}

func TestVariablesHoldInAnImageLikeAlpine(t *testing.T) {
	long(t)
	image := unique("alpine")
	space.Pipe(t, string(alpineLike(t)), "template", "import", "-", "-t", image).OK()
	box := space.Create(t, buildFrom(t, "FROM "+image+`
COPY <<'END' /etc/profile
export PATH=/bin
for script in /etc/profile.d/*.sh; do . "$script"; done
END
ENV PATH=/opt/tool:/bin
`), "-e", "OWN=yes")
	space.Pipe(t, "echo $PATH $OWN\n", "shell", box.ID).Is(0, "/opt/tool:/bin yes\n", "")
	h.Equal(t, "after su", box.Sh(`busybox su - app -c 'echo $PATH $OWN'`), "/opt/tool:/bin yes")
}

func TestEditsInEtcLast(t *testing.T) {
	long(t)
	name := unique("etc")
	box := space.Create(t, "--name", name)
	box.Sh(`echo '192.0.2.9 db' | sudo tee -a /etc/hosts; sudo sed -i s/db/database/ /etc/hosts
		sudo sed -i '$a options timeout:7' /etc/resolv.conf`)
	const show = `echo $(getent hosts database $(hostname); tail -n 1 /etc/resolv.conf; cat /etc/hostname; grep -c 127.0.1.1 /etc/hosts)`
	shown := func(name string) string {
		return "192.0.2.9 database 127.0.1.1 " + name + " options timeout:7 " + name + " 1"
	}
	box.Do("restart")
	h.Equal(t, "after a restart", box.Sh(show), shown(name))
	h.Equal(t, "in a fork", box.Fork("--count", "2", "--name", name)[1].Sh(show), shown(name+"-2"))
	box.Do("rename", name+"-new")
	h.Equal(t, "after a rename", box.Sh(show), shown(name+"-new"))
	box.Sh("echo mine | sudo tee /etc/hostname")
	box.Do("restart")
	h.Equal(t, "the user's own hostname", box.Sh("hostname; sudo cat /etc/hostname 2>&1"), "mine\nmine")
}

func TestACommandThatIsKilledAtALimitSaysSo(t *testing.T) {
	long(t)
	const hog = `python3 -c 'a = [bytearray(1 << 24) for _ in range(99)]'`
	box := space.Create(t, "--memory", "192m")
	space.Run(t, "exec", box.ID, "--", "sh", "-c", "exec "+hog).Fails(137, "out of memory", "python3", "--memory")
	space.Run(t, "exec", box.ID, "--", "sh", "-c", hog+" || exit 2").Fails(2, "out of memory", "--memory")
	space.Run(t, "exec", box.ID, "--", "sh", "-c", "kill -9 $$").Is(137, "", "")
	box.Spawn("sleep 9", "--timeout", "1s")
	h.Eventually(t, "ps shows both limits", func() bool {
		listed := box.Do("ps", "--all")
		return strings.Contains(listed, "out of memory (137)") && strings.Contains(listed, "timed out (124)")
	})
	h.Contains(t, space.Run(t, "logs", box.ID).Stderr, "--memory", "--timeout")

	term := space.Terminal(t, "shell", box.ID)
	term.Expect("$ ")
	term.Type(hog + "\r")
	term.Expect("--memory")
}

func TestUpdateChangesTheSize(t *testing.T) {
	long(t)
	box := space.Create(t, "--cpus", "1", "--memory", "256m", "--disk", "2g")
	const size = `echo $(nproc; free -m | awk '/Mem/ { print int($2 / 256) }'; df -BG --output=size / | tail -n 1)`
	cpus := min(2, runtime.NumCPU())
	before, counter := box.Snapshot(), box.Spawn("sleep 999")
	h.Contains(t, space.Run(t, "update", box.ID, "--cpus", fmt.Sprint(cpus), "--memory", "512m", "--disk", "4g").Stderr, "space restart")
	h.Equal(t, "the disk grows at once", box.Sh(size), "1 0 4G")
	box.Do("suspend")
	h.Equal(t, "a wake keeps the size", box.Sh(size), "1 0 4G")
	h.Contains(t, box.Do("ps"), counter)
	box.Do("suspend")
	box.Do("update", "--disk", "6g")
	box.Do("restart")
	h.Equal(t, "after the restart", box.Sh(size), fmt.Sprint(cpus, " 1 6G"))
	h.Equal(t, "the size", box.Inspect().Resources, engine.Resources{VCPU: cpus, MemoryMiB: 512, DiskMiB: 6 << 10})
	h.Equal(t, "what is pending", box.Inspect().PendingResources, engine.Resources{})
	h.Equal(t, "a fork", box.Fork()[0].Sh(size), fmt.Sprint(cpus, " 1 6G"))
	space.Run(t, "update", box.ID, "--disk", "3g").Fails(1, "can only grow")
	space.Run(t, "update", box.ID, "--memory", "900g").Fails(1, "--memory")
	box.Do("rollback", before)
	h.Equal(t, "a rollback", box.Inspect().Resources, engine.Resources{VCPU: 1, MemoryMiB: 256, DiskMiB: 2 << 10})
}

func TestBaseHasTheUsualTools(t *testing.T) {
	quick(t)
	space.Run(t, "run", "--", "sh", "-ec", "for tool in nano vi vim ssh jq rg make wget file xz tmux adduser; do command -v $tool; done").OK()
}
