# Removes what only the build needed.
cp /run/build/shipped.sources /etc/apt/sources.list.d/debian.sources
chmod 644 /etc/apt/sources.list.d/debian.sources
echo 'Acquire::Languages "none";' >/etc/apt/apt.conf.d/no-languages
rm -rf /etc/dpkg/dpkg.cfg.d/build /usr/sbin/policy-rc.d /etc/machine-id /var/lib/dbus/machine-id \
	/var/cache/apt/*.bin /var/cache/debconf/*-old /var/cache/ldconfig/aux-cache /var/lib/dpkg/*-old
find /var/log /tmp /var/tmp -type f -delete
