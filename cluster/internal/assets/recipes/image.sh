# Writes the root as an ext4 image. With meta_bg the guest can grow it online to any size, and no blocks are set aside
# for that. The file is new and sparse, so its journal and inode tables are zero already.
used=$(du --summarize --block-size=1M "$ROOT" | cut -f 1)
mke2fs -q -t ext4 -b 4096 -I 256 -i 16384 -m 0 -J size=32 -L root \
	-O 64bit,meta_bg,^resize_inode,ext_attr -E assume_storage_prezeroed=1,root_owner=0:0 \
	-d "$ROOT" "$OUT/rootfs.ext4" $((used * 3 / 2 / 1024 + 1))G
