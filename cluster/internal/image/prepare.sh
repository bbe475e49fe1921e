useradd --uid 10001 --user-group --no-create-home --home-dir /nonexistent --shell /usr/sbin/nologin space
useradd --uid 10002 --user-group --no-create-home --home-dir /var/lib/postgresql postgres

mkdir -p /etc/postgresql-common/createcluster.d
echo 'create_main_cluster = false' >/etc/postgresql-common/createcluster.d/space.conf

# PostgreSQL needs LLVM only for its JIT, and no locale but C. An empty package spares their download.
mkdir -p /tmp/unneeded/DEBIAN
chmod 755 /tmp/unneeded/DEBIAN
cat >/tmp/unneeded/DEBIAN/control <<CONTROL
Package: space-unneeded
Version: 1
Architecture: all
Maintainer: space
Provides: libllvm19 (= 9:99), locales
Description: stands in for what the engine's image does without
CONTROL
dpkg-deb --build /tmp/unneeded /tmp/unneeded.deb
dpkg --install /tmp/unneeded.deb
rm -r /tmp/unneeded /tmp/unneeded.deb
