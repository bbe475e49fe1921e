# Puts conda-forge's Kubernetes, CoreDNS and SeaweedFS, and the files of Kind's node, into the folder $1.
set -euo pipefail
out=$1 work=$1/work
mkdir -p "$work"

# take PACKAGE PROGRAM... keeps only the programs, which are Go and need nothing of their environment.
take() {
	local package=$1 prefix=$work/${1%=*}
	shift
	micromamba create --yes --quiet --no-deps --root-prefix "$work/root" --prefix "$prefix" --channel conda-forge "$package"
	for program; do
		cp "$prefix/bin/$program" "$out/"
	done
}
take "kubernetes-server=$KUBERNETES" kube-apiserver kube-controller-manager kube-scheduler
take "kubernetes-node=$KUBERNETES" kubeadm kubelet kube-proxy
take "kubernetes-client=$KUBERNETES" kubectl
take coredns=1.8.4 coredns
take seaweedfs=4.18 weed

cd "$work"
source=$(go mod download -json "$KIND_MODULE" | sed -n 's/^\t"Dir": "\(.*\)",$/\1/p')
cp -r --no-preserve=mode "$source/images/base/files" "$out/kind"
chmod 755 "$out"/kind/usr/local/bin/* "$out"/kind/kind/bin/*
cd /
rm -rf "$work"
