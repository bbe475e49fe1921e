# Runs on the host, and makes the minimal stage in $TARGET.

# The cache may be on a filesystem that is mounted nodev or noexec.
mount --bind "$TARGET" "$TARGET"
mount -o remount,bind,dev,exec,suid "$TARGET"

mkdir -p "$TARGET/etc/dpkg/dpkg.cfg.d"
echo force-unsafe-io >"$TARGET/etc/dpkg/dpkg.cfg.d/build"
# The folders of manual sections stay, since some packages fail to install without them.
cat >"$TARGET/etc/dpkg/dpkg.cfg.d/slim" <<'END'
path-exclude /usr/share/doc/*
path-include /usr/share/doc/*/copyright
path-exclude /usr/share/info/*
path-exclude /usr/share/lintian/*
path-exclude /usr/share/locale/*
path-exclude /usr/share/man/*
path-include /usr/share/man/man[1-9]
END

# debootstrap splits its paths at spaces, so it gets plain ones. The mount is private to this script.
keyring=$(base64 <"$KEYRING")
exec 3<"$TARGET" 4<"$DEBS"
mount -t tmpfs -o mode=755 tmpfs /var/tmp
mkdir /var/tmp/root /var/tmp/debs
mount --no-canonicalize --bind /proc/self/fd/3 /var/tmp/root
mount --no-canonicalize --bind /proc/self/fd/4 /var/tmp/debs
exec 3<&- 4<&-
echo "$keyring" | base64 -d >/var/tmp/keyring.gpg
cd /var/tmp/root

if [ -n "$CA_BUNDLE" ]; then
	export WGETRC=/var/tmp/wgetrc
	printf 'ca_certificate = %s\n' "$CA_BUNDLE" >"$WGETRC"
fi

if ! "$DEBOOTSTRAP" --variant=minbase --arch="$ARCHITECTURE" --keyring=/var/tmp/keyring.gpg --force-check-gpg \
	--include=e2fsprogs,kmod,xz-utils --cache-dir=/var/tmp/debs "$SUITE" /var/tmp/root "$MIRROR"; then
	tail -n 8 debootstrap/debootstrap.log
	exit 1
fi

printf '#!/bin/sh\nexit 101\n' >usr/sbin/policy-rc.d
chmod 755 usr/sbin/policy-rc.d

rm -rf etc/resolv.conf etc/hostname etc/hosts etc/apt/sources.list etc/apt/sources.list.d/* var/log/bootstrap.log \
	var/lib/apt/lists/* var/cache/apt/archives/*.deb usr/share/info/* usr/share/lintian usr/share/locale/*
find usr/share/doc usr/share/man -type f ! -name copyright -delete
touch etc/resolv.conf etc/hostname etc/hosts
: >var/lib/dpkg/available

# debootstrap links /proc when it finds itself in a container.
if [ -L proc ]; then
	rm proc
	mkdir proc
fi
