package provision

import "example.com/space/engine/internal/workerapi"

// The script's name sorts first, so that the image's own scripts can still add to the PATH.
const (
	loginPathFile   = "/etc/profile.d/00-space-path.sh"
	loginPathScript = `if [ -n "${` + workerapi.LoginPathEnv + `-}" ]; then
	export PATH="$` + workerapi.LoginPathEnv + `"
	unset ` + workerapi.LoginPathEnv + `
fi
`
)
