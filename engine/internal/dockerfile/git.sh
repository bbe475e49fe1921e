# shellcheck shell=sh
# Looks up REF in the repository at URL, or checks it out in /repo. git.go sets the variables.
set -eu
export GIT_TERMINAL_PROMPT=0 GIT_SSH_COMMAND='ssh -o StrictHostKeyChecking=accept-new -o LogLevel=ERROR'
if [ -n "${GIT_AUTH_TOKEN-}" ]; then
	GIT_AUTH_HEADER="Basic $(printf 'x-access-token:%s' "$GIT_AUTH_TOKEN" | base64 -w 0)"
fi
if [ -n "${GIT_AUTH_HEADER-}" ]; then
	origin=$(echo "$URL" | cut -d / -f 1-3)
	export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="http.$origin/.extraheader" GIT_CONFIG_VALUE_0="Authorization: $GIT_AUTH_HEADER"
fi
if [ "$1" = ls-remote ]; then
	exec git ls-remote -- "$URL" "${REF:-HEAD}"
fi

# A branch or a tag needs no history. Any other name does, and so does a server that cannot send less.
if ! git clone --quiet --depth 1 ${REF:+"--branch=$REF"} -- "$URL" /repo 2>/dev/null; then
	git clone --quiet --no-checkout -- "$URL" /repo
	commit=$(git -C /repo rev-parse --quiet --verify --end-of-options "${REF:-HEAD}^{commit}") ||
		{ git -C /repo fetch --quiet -- origin "$REF" && commit=FETCH_HEAD; }
	git -C /repo checkout --quiet --detach "$commit"
fi
cd /repo
head=$(git rev-parse HEAD)
if [ "${head#"$CHECKSUM"}" = "$head" ] && [ -n "$CHECKSUM" ]; then
	echo "the commit is $head, and --checksum says $CHECKSUM" >&2
	exit 1
fi
if $SUBMODULES; then
	git submodule --quiet update --init --recursive
fi
if $KEEP_GIT_DIR; then
	git remote set-url origin "$(echo "$URL" | sed -E 's#^(https?://)[^/]*@#\1#')"
	rm -rf .git/logs .git/FETCH_HEAD
else
	find . -name .git -prune -exec rm -rf {} +
fi
