# Runs inside a copy of the rig's Debian that has Kind's files, and makes a node of it.
set -euo pipefail
rm -rf /usr/{bin,sbin}/docker* /usr/bin/etcd* /usr/libexec/docker /var/lib/apt/lists/* /var/cache/apt/*
ln -s /usr/bin/containerd /usr/local/bin/
ln -sf /usr/lib/systemd/systemd /sbin/init
mkdir -p /opt/cni/bin /etc/cni/net.d /etc/kubernetes/manifests /kind/manifests
cp /usr/lib/cni/{host-local,loopback,portmap,ptp} /opt/cni/bin/
printf %s "$VERSION" >/kind/version

# A node runs containerd and the kubelet, and nothing that would touch the machine.
rm -f /etc/systemd/system/*.wants/* /usr/lib/systemd/system/{basic,local-fs,multi-user}.target.wants/*
systemctl --quiet mask getty.target systemd-{binfmt,modules-load,pstore,tmpfiles-setup}.service
systemctl --quiet enable containerd kubelet undo-mount-hacks
echo ReadKMsg=no >>/etc/systemd/journald.conf

# Without CAP_SYS_RESOURCE, neither limits nor OOM scores can be improved.
ctr oci spec | jq 'del(.process.rlimits) | .hooks.createContainer = [{path: "/kind/bin/mount-product-files.sh"}]' >/etc/containerd/cri-base.json
sed -i -E -e 's/(restrict_oom_score_adj =) false/\1 true/' -e "s|(sandbox_image =).*|\1 \"$PAUSE\"|" /etc/containerd/config.toml
cat >>/etc/containerd/config.toml <<'END'
[plugins."io.containerd.grpc.v1.cri".registry]
  config_path = "/etc/containerd/certs.d"
END
mkdir -p "/etc/containerd/certs.d/$REGISTRY"
# containerd 1.7 ignores a file that has no host table.
printf '[host."http://%s"]\n' "$REGISTRY" >"/etc/containerd/certs.d/$REGISTRY/hosts.toml"

# Kind applies these two. node-start does the network's work, and there are no dynamic volumes.
cat >/kind/manifests/default-cni.yaml <<'END'
{apiVersion: v1, kind: ConfigMap, metadata: {name: static-routes, namespace: kube-system}}
END
cat >/kind/manifests/default-storage.yaml <<'END'
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: standard},
 provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}
END

printf 'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]\n' >/run/import.toml
containerd --config /run/import.toml --log-level error &
timeout 120 sh -c 'until ctr version; do sleep 0.2; done' >/dev/null 2>&1
ctr --namespace k8s.io images import --all-platforms --no-unpack --digests /images.tar >/dev/null
kill $!
wait
rm /images.tar
