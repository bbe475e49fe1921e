package machine

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"example.com/space/engine/internal/guest/account"
)

// environPath holds the sandbox's variables for the template's start command, which started before they were set.
// It has the format of /proc/PID/environ.
const environPath = identityDir + "/environ"

// publishEnv does nothing unless the variables have changed, so a sandbox without any pays nothing.
func (i *identity) publishEnv(env map[string]string, user string) error {
	if maps.Equal(env, i.env) {
		return nil
	}
	var content strings.Builder
	for _, name := range slices.Sorted(maps.Keys(env)) {
		content.WriteString(name + "=" + env[name] + "\x00")
	}
	file, err := os.CreateTemp(identityDir, "environ")
	if err != nil {
		return err
	}
	_, err = file.WriteString(content.String())
	// If the image lacks its own user, the file stays root's, and each command says what is wrong.
	if owner, unknown := account.Database("/etc").Lookup(user); unknown == nil {
		err = errors.Join(err, file.Chown(int(owner.UID), int(owner.GID)))
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), environPath)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	i.env = env
	return nil
}
