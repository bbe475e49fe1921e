# Runs in a rig whose Docker is empty. It makes the images that kubeadm asks for, and from them the node's.
# $1 is a folder with these scripts, and $2 gets Docker's store.
set -euo pipefail
scripts=$1 store=$2 version=v$KUBERNETES
system=$RIG_SYSTEM tools=$RIG_TOOLS work=$RIG_STATE/build
names=$("$tools/kubeadm" config images list --kubernetes-version "$version")
name_of() { grep "/$1:" <<<"$names"; }

begin() {
	component=$1 root=$work/$1
	mkdir -p "$root"/{etc,usr/{bin,sbin,lib,lib64,local/bin}}
	mkdir -m 1777 "$root/tmp"
	ln -s usr/bin usr/sbin usr/lib usr/lib64 "$root/"
}
# take FILE... copies programs and libraries from Debian, with the libraries that they need.
take() {
	local needed
	needed=$(chroot "$system" ldd "$@" 2>/dev/null | awk '{ for (i = 1; i < NF; i++) if ($(i+1) ~ /^\(0x/ && $i ~ /^\//) print $i }' || true)
	# shellcheck disable=SC2086 # a list of paths without spaces
	chroot "$system" tar -ch --hard-dereference "$@" $needed 2>/dev/null | tar -x --keep-directory-symlink -C "$root"
}
finish() {
	tar -c -C "$root" . | docker import --change 'ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin' "$@" - "$(name_of "$component")" >/dev/null
}

begin pause
take /usr/bin/catatonit
finish --change 'ENTRYPOINT ["catatonit", "-P"]' --change 'USER 65535:65535'

for program in kube-apiserver kube-controller-manager kube-scheduler kube-proxy; do
	begin $program
	take /usr/bin/true /usr/lib/x86_64-linux-gnu/lib{dl.so.2,pthread.so.0,resolv.so.2}
	cp "$tools/$program" "$root/usr/local/bin/"
	if [ $program = kube-proxy ]; then
		mapfile -t extensions < <(chroot "$system" find /usr/lib/x86_64-linux-gnu/xtables -name '*.so')
		take /usr/sbin/xtables-legacy-multi "${extensions[@]}"
		cp "$system/etc/protocols" "$root/etc/"
		for link in ip{,6}tables{,-save,-restore}; do
			ln -s xtables-legacy-multi "$root/usr/sbin/$link"
		done
	fi
	finish
done

begin etcd
take /usr/bin/etcd /usr/bin/sh
cat >"$root/usr/local/bin/etcd" <<'END'
#!/bin/sh
# kubeadm writes the flags of etcd 3.6, and Debian has 3.5.
for flag; do
	shift
	case $flag in
	--feature-gates=*) ;;
	--watch-progress-notify-interval=*) set -- "$@" "--experimental-${flag#--}" ;;
	*) set -- "$@" "$flag" ;;
	esac
done
exec /usr/bin/etcd "$@"
END
chmod 755 "$root/usr/local/bin/etcd"
finish

begin coredns
take /usr/bin/sh /usr/bin/grep /usr/lib/x86_64-linux-gnu/lib{dl.so.2,pthread.so.0,resolv.so.2}
cp "$tools/coredns" "$root/usr/bin/"
cat >"$root/start" <<'END'
#!/bin/sh
# This CoreDNS is older than the cache's "disable" option.
grep -v '^ *disable ' /etc/coredns/Corefile >/dev/shm/Corefile
exec coredns -conf /dev/shm/Corefile
END
chmod 755 "$root/start"
finish --change 'ENTRYPOINT ["/start"]'

node=$work/node
mkdir "$node" "$work/upper" "$work/scratch"
mount -t overlay -o "lowerdir=$system,upperdir=$work/upper,workdir=$work/scratch" overlay "$node"
cp -r "$tools"/kind/{etc,kind,usr} "$node/"
cp "$tools"/{kubeadm,kubelet,kubectl} "$node/usr/bin/"
install "$scripts/node-start.sh" "$node/usr/local/bin/node-start"
mapfile -t images <<<"$names"
docker save --output "$node/images.tar" "${images[@]}"
docker rmi "${images[@]}" >/dev/null
# shellcheck disable=SC2016 # expanded by the inner shell
VERSION=$version PAUSE=$(name_of pause) TMPDIR=/tmp PATH=/usr/sbin:/usr/bin unshare --mount sh -ec '
	for folder in dev proc sys; do mount --rbind /$folder "$0/$folder"; done
	mount -t tmpfs tmpfs "$0/run"
	exec chroot "$0" bash -c "$1"' "$node" "$(cat "$scripts/node.sh")"

tar -c -C "$node" . | docker import --change 'ENV container=docker' --change 'STOPSIGNAL SIGRTMIN+3' \
	--change 'ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' \
	--change 'ENTRYPOINT ["/usr/local/bin/node-start", "/usr/local/bin/entrypoint", "/sbin/init"]' - "$KINDRIG_NODE_IMAGE" >/dev/null
cp --archive --link "$RIG_STATE"/docker/{image,overlay2} "$store/"
