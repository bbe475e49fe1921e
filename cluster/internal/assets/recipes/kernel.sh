# Makes everything in the kernel's folder but vmlinux, from the package in /unpacked.
cd /unpacked
release=$(ls usr/lib/modules)
modules=/unpacked/usr/lib/modules/$release
config=/unpacked/boot/config-$release
echo "$release" >"$OUT/release"
mv "boot/vmlinuz-$release" /vmlinuz

# Drivers for virtual devices stay, with whatever they depend on. So does all that is not a driver.
cd "$modules"
drivers='virtio/|md/|vhost/|ptp/ptp_kvm|char/hw_random/virtio|nvdimm/virtio|misc/pvpanic/|acpi/button|input/evdev'
drivers+='|firmware/qemu_fw_cfg|block/(virtio_blk|loop|nbd|brd|zram/)'
drivers+='|net/(virtio_net|tun|tap|veth|dummy|ifb|macv|ipvlan/|vxlan/|geneve|vrf|wireguard/|bonding/|nlmon)'
depmod -b /unpacked/usr "$release"
awk -v wanted="^kernel/drivers/($drivers)" '$1 !~ "^kernel/drivers/" || $1 ~ wanted { sub(":", ""); print }' modules.dep |
	tr ' ' '\n' | sort -u >/tmp/kept
find kernel -type f | sort | comm -23 - /tmp/kept | xargs -r rm
find kernel -type d -empty -delete
if ! grep -q '^CONFIG_MODULE_DECOMPRESS=y' "$config"; then
	find kernel -name '*.ko.xz' -print0 | xargs -0 -r -n 64 -P "$(nproc)" unxz
fi
depmod -b /unpacked/usr "$release"

mkdir "$OUT/boot-modules"
modprobe -d /unpacked/usr -S "$release" --show-depends --all virtio_mmio virtio_blk virtio_net ext4 |
	awk '$1 == "insmod" && !seen[$2]++ { print $2 }' >/tmp/boot
number=0
while read -r module; do
	number=$((number + 1))
	xz --decompress --force --stdout "$module" >"$(printf '%s/boot-modules/%02d-%s' "$OUT" $number "$(basename "$module" .xz)")"
done </tmp/boot

image() {
	local inodes=$(($(find "$1" | wc -l) + 32))
	local kib=$(($(du -sk --apparent-size "$1" | cut -f 1) + inodes * 5 + 512))
	mke2fs -q -t ext4 -b 4096 -m 0 -N $inodes -O ^has_journal,^resize_inode,^orphan_file -d "$1" "$2" ${kib}k
}
image "$modules" "$OUT/modules.img"
mkdir /tmp/empty
image /tmp/empty "$OUT/no-modules.img"
