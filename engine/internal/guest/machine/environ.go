package machine

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"example.com/space/engine/internal/guest/account"
	"example.com/space/engine/internal/guestapi"
)

// environPath holds the sandbox's own variables for the template's start command, which started before they were set.
// It has the format of /proc/PID/environ.
const environPath = identityDir + "/environ"

// environment is the variables that every command has.
type environment struct{ base, own map[string]string }

func (e environment) all() map[string]string {
	all := map[string]string{"PATH": guestapi.DefaultPath}
	maps.Copy(all, e.base)
	maps.Copy(all, e.own)
	return all
}

var (
	shellName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// sessionNames describe a user or a session, so they must not pass to another. bash refuses to set the last ones.
	sessionNames = strings.Fields("HOME USER LOGNAME SHELL MAIL PWD TERM HOSTNAME UID EUID PPID SHELLOPTS BASHOPTS")
	// A syntax error in sudoers would disable sudo.
	fitsSudoers = regexp.MustCompile(`^[A-Za-z0-9_/.:+@~ -]+$`)
)

// shared returns those that also apply to other users' sessions, and to services.
func (e environment) shared() map[string]string {
	shared := e.all()
	maps.DeleteFunc(shared, func(name, _ string) bool { return !shellName.MatchString(name) || slices.Contains(sessionNames, name) })
	return shared
}

// publishEnv does nothing unless the variables have changed, so a sandbox that has none of its own pays nothing.
func (m *Machine) publishEnv(identity guestapi.Identity) error {
	next := environment{base: identity.BaseEnv, own: identity.Env}
	if next.base == nil {
		if next.base = m.env.base; maps.Equal(next.own, m.env.own) {
			return nil
		}
	}
	shared := next.shared()
	err := errors.Join(
		replace(guestapi.ShellEnvFile, shellScript(shared), 0o644, account.Account{}),
		replace(guestapi.PAMEnvFile, pamEnvironment(shared), 0o644, account.Account{}),
		os.MkdirAll(guestapi.SudoersDir, 0o755),
		replace(guestapi.SudoersDir+"/env", sudoersRules(shared), 0o440, account.Account{}),
		m.systemd.Load().SetEnv(shared),
	)
	if !maps.Equal(next.own, m.env.own) {
		// If the image lacks its own user, the file stays root's, and each command says what is wrong.
		owner, _ := account.Database("/etc").Lookup(identity.User)
		err = errors.Join(err, replace(environPath, format(next.own, func(name, value string) string { return name + "=" + value + "\x00" }), 0o600, owner))
	}
	if err == nil {
		m.env = next
	}
	return err
}

func format(env map[string]string, entry func(name, value string) string) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(env)) {
		text.WriteString(entry(name, env[name]))
	}
	return text.String()
}

func shellScript(env map[string]string) string {
	return format(env, func(name, value string) string {
		export := "export "
		if name == "PATH" {
			name, export = guestapi.LoginPathEnv, ""
		}
		return fmt.Sprintf(`[ -n "${%[1]s+set}" ] || %[2]s%[1]s=%[3]s`+"\n", name, export, shellescape.Quote(value))
	})
}

// pamEnvironment leaves out the values that pam_env would cut short, since its format has no escapes.
func pamEnvironment(env map[string]string) string {
	const longestLine = 1000
	return format(env, func(name, value string) string {
		if strings.ContainsAny(value, "#\"\n") || strings.HasSuffix(value, "'") || len(name)+len(value) > longestLine {
			return ""
		}
		return name + `="` + value + "\"\n"
	})
}

func sudoersRules(env map[string]string) string {
	return format(env, func(name, value string) string {
		switch {
		case name != "PATH":
			return `Defaults env_keep += "` + name + "\"\n"
		case fitsSudoers.MatchString(value):
			return `Defaults secure_path="` + value + "\"\n"
		default:
			return ""
		}
	})
}

// replace writes a file of identityDir atomically.
func replace(path, content string, mode fs.FileMode, owner account.Account) error {
	file, err := os.CreateTemp(identityDir, "new")
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	if err = errors.Join(err, file.Chmod(mode), file.Chown(int(owner.UID), int(owner.GID)), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}
