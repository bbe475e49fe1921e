package provision

import (
	"context"
	"strings"

	"example.com/space/engine/internal/guestapi"
)

// A login shell, sudo, cron and a service each start with an environment of their own. These hooks give them the
// sandbox's variables, from files that the agent keeps. Those are missing in a build's steps, and outside a sandbox.
const (
	loadEnv = "if [ -r " + guestapi.ShellEnvFile + " ]; then . " + guestapi.ShellEnvFile + "; fi\n"

	loginScript = loadEnv + `if [ -n "${` + guestapi.LoginPathEnv + `-}" ]; then
	export PATH="$` + guestapi.LoginPathEnv + `"
	unset ` + guestapi.LoginPathEnv + `
fi
`
	// pam_env overrides what a caller has set, so it is not for su and sudo, whose callers have the variables already.
	pamLines = "-session [success=ignore default=1] pam_succeed_if.so quiet service in cron:crond:atd:sshd:login\n" +
		"-session optional pam_env.so envfile=" + guestapi.PAMEnvFile + "\n"
)

// pamFiles are those that the services' own files include, on Debian, Alpine and Fedora.
var pamFiles = []string{
	"/etc/pam.d/common-session", "/etc/pam.d/common-session-noninteractive", "/etc/pam.d/base-session",
	"/etc/pam.d/base-session-noninteractive", "/etc/pam.d/system-auth", "/etc/pam.d/password-auth",
}

func hookSessions(ctx context.Context, files *settingsFiles) {
	// The script's name sorts first, so that the image's own scripts can still add to the PATH.
	files.offer(ctx, asRoot("/etc/profile.d/00-space-path.sh"), loginScript)
	files.offerWithMode(ctx, asRoot("/etc/sudoers.d/00-space"), "#includedir "+guestapi.SudoersDir+"\n", 0o440)
	// `service` and OpenRC clear the environment of an init script.
	for sign, file := range map[string]string{"/lib/lsb/init-functions": "/lib/lsb/init-functions.d/00-space", "/etc/rc.conf": "/etc/rc.conf.d/space.conf"} {
		if _, err := files.stat(ctx, sign); err == nil {
			files.offer(ctx, asRoot(file), loadEnv)
		}
	}
	files.editPAM(ctx, func(rules string) string {
		if strings.Contains(rules, pamLines) || !strings.HasSuffix(rules, "\n") {
			return rules
		}
		return rules + pamLines
	})
}

func (g *guest) editPAM(ctx context.Context, edit func(rules string) string) {
	for _, file := range pamFiles {
		rules, err := g.read(ctx, file)
		if edited := edit(string(rules)); err == nil && edited != string(rules) {
			_ = g.write(ctx, asRoot(file), []byte(edited))
		}
	}
}
