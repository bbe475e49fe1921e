#!/bin/bash
# Runs in a node before Kind's entrypoint.
set -euo pipefail

# These sysctls are the machine's. The kubelet insists on some values, so it is shown files that have them.
for tree in kernel vm fs; do
	mount --bind -o ro /proc/sys/$tree /proc/sys/$tree
done
mkdir -p /kind/sysctl
while read -r name value; do
	echo "$value" >"/kind/sysctl/${name##*/}"
	[ ! -e "/proc/sys/$name" ] || mount --bind "/kind/sysctl/${name##*/}" "/proc/sys/$name"
done <<'END'
kernel/keys/root_maxbytes 25000000
kernel/keys/root_maxkeys 1000000
kernel/panic 10
kernel/panic_on_oops 1
vm/overcommit_memory 1
vm/panic_on_oom 0
END

# In place of kindnet: the node whose address ends in N has the pods of 10.244.N.0/24.
address=$(ip -json -4 address show eth0 | jq -r '.[0].addr_info[0].local')
own=${address##*.}
jq -n --arg subnet "10.244.$own.0/24" '{cniVersion: "0.3.1", name: "rig", plugins: [
	{type: "ptp", ipam: {type: "host-local", dataDir: "/run/cni-ipam-state", routes: [{dst: "0.0.0.0/0"}], ranges: [[{$subnet}]]}},
	{type: "portmap", capabilities: {portMappings: true}}]}' >/etc/cni/net.d/10-rig.conflist
for other in {2..14}; do
	[ "$other" = "$own" ] || echo "route replace 10.244.$other.0/24 via ${address%.*}.$other"
done | ip -batch -
iptables -t nat -A POSTROUTING -s 10.244.0.0/16 ! -d 10.244.0.0/16 -m addrtype ! --dst-type LOCAL -j MASQUERADE

exec "$@"
