//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
)

const systemdImage = `FROM base
USER root
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends systemd cron
COPY --chmod=755 <<'END' /opt/tool/bin/tool
#!/bin/sh
echo "$FROM_IMAGE|$OWN|$SSL_CERT_FILE" >"$1"
END
COPY <<'END' /etc/systemd/system/demo.service
[Service]
ExecStartPre=/bin/sh -c 'tool /tmp/service'
ExecStart=/bin/sh -c 'n=0; while sleep 0.2; do n=$((n + 1)); echo $n >/run/count; done'
ExecStop=/bin/touch /var/stopped
[Install]
WantedBy=multi-user.target
END
RUN echo '* * * * * user /opt/tool/bin/tool /tmp/cron' >/etc/cron.d/demo
ENV PATH=/opt/tool/bin:$PATH FROM_IMAGE=yes
USER user
`

func TestProjectsWithSystemd(t *testing.T) {
	needsMirrors(t)
	dir, template := t.TempDir(), unique("systemd")
	h.Check(t, os.WriteFile(filepath.Join(dir, "Dockerfile"), []byte(systemdImage), 0o644))
	slowly(t, "template", "build", dir, "-t", template)
	box := space.Create(t, template, "-e", "OWN=50% 'off' $HOME")
	const variables, mainPID = "yes|50% 'off' $HOME|/etc/ssl/certs/ca-certificates.crt", "sudo systemctl show --value -p MainPID demo"
	h.Equal(t, "the system", box.Sh("sudo systemctl is-system-running; sudo systemctl enable --quiet --now demo"), "running")
	h.Equal(t, "a service's variables", box.Sh("cat /tmp/service"), variables)
	pid := box.Sh(mainPID)
	h.Contains(t, box.Sh("ps -o args= -p "+pid), "/run/count")
	box.Await("test -s /tmp/cron")
	h.Equal(t, "a cron job's variables", box.Sh("cat /tmp/cron"), variables)

	box.Do("suspend")
	for _, one := range []h.Sandbox{box, box.Fork()[0]} {
		h.Equal(t, "the service's process", one.Sh(mainPID), pid)
		one.Await(`test "$(cat /run/count)" -gt ` + one.Sh("until grep . /run/count; do :; done"))
		h.Contains(t, one.Sh("sudo journalctl -u demo"), "Started")
	}
	box.Do("restart")
	h.Equal(t, "after a restart", box.Sh("sudo systemctl is-active demo; ls /var/stopped /tmp/cron"), "active\n/tmp/cron\n/var/stopped")
	boot := box.Sh("cat /proc/sys/kernel/random/boot_id")
	space.Run(t, "exec", box.ID, "--", "sudo", "reboot")
	h.Eventually(t, "it has rebooted", func() bool {
		now := space.Run(t, "exec", box.ID, "--", "cat", "/proc/sys/kernel/random/boot_id")
		return now.Code == 0 && strings.TrimSpace(now.Stdout) != boot
	})
	space.Run(t, "run", template, "-e", "SPACE_SYSTEMD=0", "--", "test", "-e", "/run/systemd/system").Is(1, "", "")
}
