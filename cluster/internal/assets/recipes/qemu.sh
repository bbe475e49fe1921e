# Copies QEMU and all that it loads into $OUT, as real files, so that the tree can be its jail.
qemu=/usr/bin/qemu-system-x86_64
shopt -s nullglob
programs=($qemu /usr/lib/*/qemu/accel-tcg-x86_64.s[o])
libraries=$(ldd "${programs[@]}" | awk '/^\t/ { for (i = 1; i <= NF; i++) if ($i ~ "^/") print $i }' | sort -u)
for file in "${programs[@]}" $libraries; do
	install -D -m 755 "$file" "$OUT$file"
done

# The microvm machine boots through the first four. The rest serve the pc and q35 machines.
mkdir -p "$OUT/usr/share/qemu" "$OUT/vm" "$OUT/dev"
cd /usr/share
cp -L seabios/bios-microvm.bin qemu/qboot.rom qemu/pvh.bin qemu/linuxboot_dma.bin \
	qemu/kvmvapic.bin seabios/bios-256k.bin "$OUT/usr/share/qemu/"

chmod 755 "$OUT"
mount -o remount,bind,exec "$OUT"
chroot --userspec=65534:65534 "$OUT" $qemu --version | awk 'NR == 1 { print $4 }' >"$OUT/version"
