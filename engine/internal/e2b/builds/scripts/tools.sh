# Installs the programs that E2B's users rely on. It needs no network if the image has them.
PATH=$PATH:/usr/sbin:/usr/bin:/sbin:/bin
has() { command -v "$1" >/dev/null 2>&1; }
lacking() {
	for program in bash sudo curl git ss; do
		has "$program" || printf '%s ' "$program"
	done
}
# The argument is the package that has ss.
packages() {
	for program in $(lacking); do
		case $program in
		ss) echo "$1" ;;
		curl) echo curl ca-certificates ;;
		*) echo "$program" ;;
		esac
	done
}

if [ -z "$(lacking)" ]; then
	:
elif has apt-get; then
	apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $(packages iproute2)
elif has apk; then
	apk add --no-cache $(packages iproute2)
elif has dnf || has microdnf || has yum; then
	"$(command -v dnf || command -v microdnf || command -v yum)" install -y $(packages iproute)
elif has zypper; then
	zypper --non-interactive install $(packages iproute2)
fi

if [ ! -e /bin/bash ] && has bash; then
	ln -s "$(command -v bash)" /bin/bash
fi
if [ ! -x /bin/bash ]; then
	echo "The image has no bash, which runs E2B's commands, and none could be installed: start from an image that has it." >&2
	exit 1
fi
if [ -n "$(lacking)" ]; then
	echo "Going on without these programs, which could not be installed: $(lacking)" >&2
fi
