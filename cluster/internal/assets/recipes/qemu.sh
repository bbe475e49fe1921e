# Copies QEMU and all that it loads into $OUT, as real files, so that the tree can be its jail.
qemu=/usr/bin/qemu-system-x86_64
shopt -s nullglob
programs=($qemu /usr/lib/*/qemu/accel-tcg-x86_64.s[o])
libraries=$(ldd "${programs[@]}" | awk '/^\t/ { for (i = 1; i <= NF; i++) if ($i ~ "^/") print $i }' | sort -u)
for file in "${programs[@]}" $libraries; do
	install -D -m 755 "$file" "$OUT$file"
done

firmware=$OUT/usr/share/qemu
mkdir -p "$firmware" "$OUT/vm" "$OUT/dev"
cp -L /usr/share/qemu/{qboot.rom,pvh.bin,linuxboot_dma.bin,kvmvapic.bin} /usr/share/seabios/bios-256k.bin "$firmware"
# qboot stands in for microvm's default firmware, SeaBIOS. That one keeps the ACPI tables at the top of memory, where
# QEMU then loads the initramfs: whether a guest boots would depend on the size of its initramfs.
cp "$firmware/qboot.rom" "$firmware/bios-microvm.bin"

chmod 755 "$OUT"
mount -o remount,bind,exec "$OUT"
chroot --userspec=65534:65534 "$OUT" $qemu --version | awk 'NR == 1 { print $4 }' >"$OUT/version"
