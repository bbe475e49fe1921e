# Gives a freshly booted lab what systemd and udev would.
set -e
mkdir -p /dev/pts /dev/shm
mount -t devpts -o gid=5,mode=620,ptmxmode=666 devpts /dev/pts
mount -t tmpfs -o nosuid,nodev shm /dev/shm
mount -t tmpfs -o nosuid,nodev,mode=755 run /run
mount -t cgroup2 -o nsdelegate cgroup2 /sys/fs/cgroup
echo +cpu +memory +pids >/sys/fs/cgroup/cgroup.subtree_control
mount --make-rshared /
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr

modprobe -a kvm-amd tun loop btrfs
chgrp kvm /dev/kvm
chmod 660 /dev/kvm
chmod 666 /dev/net/tun

hostname lab
ip link set lo up
