#!/bin/bash
# PID 1 of the lab. Each line on the control port is an end marker and a base64 script. Once the script
# has ended, the marker goes to both output ports and its exit code to the control port.
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin HOME=/root USER=root LANG=C.UTF-8

mountpoint -q /proc || mount -t proc proc /proc
mountpoint -q /dev || mount -t devtmpfs dev /dev
mount -t sysfs sys /sys
ln -s /proc/self/fd /dev/fd
modprobe virtio_console

port() {
	until name=$(grep -lsx "$1" /sys/class/virtio-ports/*/name); do sleep 0.1; done
	name=${name%/name}
	echo "/dev/${name##*/}"
}

# A port can be open only once, so scripts get pipes, which they can reopen as /dev/stdout.
exec 3<>"$(port control)" 4> >(exec cat >"$(port stdout)") 5> >(exec cat >"$(port stderr)")

while read -r marker script <&3; do
	setsid -w bash -c "$(base64 -d <<<"$script")" </dev/null >&4 2>&5 3>&- 4>&- 5>&-
	code=$?
	printf %s "$marker" >&4
	printf %s "$marker" >&5
	echo "$code" >&3
done
