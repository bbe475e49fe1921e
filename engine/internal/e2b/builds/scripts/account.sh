# Makes the account $name, unless it exists.
PATH=$PATH:/usr/sbin:/usr/bin:/sbin:/bin
if id -u "$name" >/dev/null 2>&1; then
	:
elif command -v useradd >/dev/null 2>&1; then
	group=--user-group
	! grep -q "^$name:" /etc/group || group="--gid=$name"
	useradd --create-home --shell /bin/bash "$group" "$name" || exit
else
	adduser -D -s /bin/bash "$name" || exit
fi
