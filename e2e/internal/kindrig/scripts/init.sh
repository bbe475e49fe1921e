# The first process of the rig's namespaces. It starts Docker, then runs its arguments.
# Descriptor 3 tells the janitor that the rig lives, so no other process may have it.
set -eEuo pipefail
trap 'echo "kindrig: could not start: $BASH_COMMAND" >&2; exit 125' ERR
user_path=$PATH
PATH=$PATH:/usr/sbin:/sbin

mount -t proc proc /proc
for tree in kernel vm fs; do
	mount --bind -o ro /proc/sys/$tree /proc/sys/$tree
done

# The same cgroup hierarchies as the host's, rooted at the rig's own cgroups.
hierarchies=$(findmnt -rn -t cgroup,cgroup2 -o TARGET,FSTYPE,FS-OPTIONS | grep '^/sys/fs/cgroup' | sort -u)
umount -Rl /sys
mount -t sysfs sysfs /sys
grep -q '^/sys/fs/cgroup ' <<<"$hierarchies" || mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
while read -r target type options; do
	[ "$type" = cgroup ] || options=rw
	mkdir -p "$target"
	mount -t "$type" -o "$(sed -E 's/,release_agent=[^,]*//' <<<"$options")" "$type" "$target"
done <<<"$hierarchies"
if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
	mkdir /sys/fs/cgroup/init
	echo 1 >/sys/fs/cgroup/init/cgroup.procs
	sed -E 's/[^ ]+/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
fi

mount -t tmpfs -o mode=755 tmpfs /run
mount --make-rshared /
for folder in /usr /etc /opt; do
	mount --rbind $folder $folder
	mount --make-rprivate $folder
done

mkdir /run/bin
printf '#!/bin/bash\nexec %q --library-path %q %q "$@"\n' "$RIG_SYSTEM/usr/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2" \
	"$RIG_SYSTEM/usr/lib/x86_64-linux-gnu" "$RIG_SYSTEM/usr/bin/docker" >/run/bin/docker
chmod 755 /run/bin/docker
ln -s "$RIG_TOOLS/kubectl" /run/bin/
PATH=/run/bin:$PATH

ip link set lo up

# serve NAME COMMAND... starts a daemon that sees the rig's Debian in place of the host's, and otherwise the same files.
serve() {
	local name=$1
	shift
	# shellcheck disable=SC2016 # expanded by the inner shell
	setsid unshare --mount --propagation unchanged env -i PATH=/usr/sbin:/usr/bin sh -ec '
		mount -t tmpfs tmpfs /opt
		mount --bind -o ro "$0/etc" /etc
		mount --bind -o ro "$0/usr" /usr
		exec "$@"' "$RIG_SYSTEM" "$@" </dev/null >"$RIG_STATE/$name.log" 2>&1 3>&- &
	pids[$name]=$!
}
declare -A pids

# await NAME COMMAND... waits until the command succeeds.
await() {
	local name=$1 deadline=$((SECONDS + 240))
	shift
	until "$@" >/dev/null 2>&1; do
		if ! kill -0 "${pids[$name]}" 2>/dev/null || [ $SECONDS -gt $deadline ]; then
			echo "kindrig: $name did not start. Its log ends with:" >&2
			tail -n 30 "$RIG_STATE/$name.log" >&2
			exit 125
		fi
		sleep 0.1
	done
}

serve docker dockerd --data-root "$RIG_STATE/docker" --storage-driver overlay2

if [ -n "${KINDRIG_REGISTRY:-}" ]; then
	address=${KINDRIG_REGISTRY%:*}
	ip address add "$address/32" dev lo
	printf '{"version": "0.1", "storage": {"filesystem": {"rootdirectory": "%s"}}, "http": {"addr": "%s"}}' \
		"$TMPDIR/.registry" "$KINDRIG_REGISTRY" >/run/registry.yaml
	serve registry docker-registry serve /run/registry.yaml

	printf '{"identities": [{"name": "rig", "actions": ["Admin", "Read", "Write", "List"], "credentials": [{"accessKey": "%s", "secretKey": "%s"}]}]}' \
		"$KINDRIG_S3_ACCESS_KEY" "$KINDRIG_S3_SECRET_KEY" >/run/s3.json
	mkdir "$RIG_STATE/s3"
	serve s3 "$RIG_TOOLS/weed" server -dir="$RIG_STATE/s3" -ip="$address" -master.telemetry=false \
		-master.volumeSizeLimitMB=1024 -volume.max=64 -s3 -s3.port="${KINDRIG_S3_ENDPOINT##*:}" -s3.config=/run/s3.json
	s3() {
		curl -fsS -m 20 --aws-sigv4 aws:amz:us-east-1:s3 --user "$KINDRIG_S3_ACCESS_KEY:$KINDRIG_S3_SECRET_KEY" \
			-H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' -X PUT "$KINDRIG_S3_ENDPOINT/$1"
	}
	await registry curl -fsS "http://$KINDRIG_REGISTRY/v2/"
	await s3 s3 "$KINDRIG_S3_BUCKET"
fi

await docker test -S /run/docker.sock
await docker docker version

PATH=/run/bin:$user_path
export -p >"$RIG_STATE/env.new"
mv "$RIG_STATE/env.new" "$RIG_STATE/env"
trap - ERR
set +e
"$@" 3>&-
exit $?
