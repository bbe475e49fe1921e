package deploy

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// kind is a kind of Kubernetes object.
type kind string

const (
	kindNamespace          kind = "Namespace"
	kindServiceAccount     kind = "ServiceAccount"
	kindSecret             kind = "Secret"
	kindConfigMap          kind = "ConfigMap"
	kindNetworkPolicy      kind = "NetworkPolicy"
	kindService            kind = "Service"
	kindIngress            kind = "Ingress"
	kindStatefulSet        kind = "StatefulSet"
	kindDaemonSet          kind = "DaemonSet"
	kindDeployment         kind = "Deployment"
	kindClaim              kind = "PersistentVolumeClaim"
	kindPod                kind = "Pod"
	kindRole               kind = "Role"
	kindRoleBinding        kind = "RoleBinding"
	kindClusterRole        kind = "ClusterRole"
	kindClusterRoleBinding kind = "ClusterRoleBinding"
	kindEvent              kind = "Event"
)

var (
	workloadKinds = []kind{kindStatefulSet, kindDaemonSet, kindDeployment}
	accessKinds   = []kind{kindRole, kindRoleBinding, kindClusterRole, kindClusterRoleBinding}
	// appliedKinds is in the order of applying: what a pod needs comes before the pod.
	appliedKinds = slices.Concat([]kind{
		kindNamespace, kindServiceAccount, kindSecret, kindConfigMap, kindNetworkPolicy, kindService, kindIngress,
	}, accessKinds, workloadKinds)
)

func (k kind) isWorkload() bool { return slices.Contains(workloadKinds, k) }

func (k kind) grantsAccess() bool { return slices.Contains(accessKinds, k) }

// isPlain reports whether objects of a kind can be applied first, by anyone who may write in the namespace.
func (k kind) isPlain() bool { return k != kindNamespace && !k.grantsAccess() && !k.isWorkload() }

func (k kind) isNamespaced() bool {
	return k != kindNamespace && k != kindClusterRole && k != kindClusterRoleBinding
}

// resource returns the API resource of a kind. The guess is right for every kind above.
func (k kind) resource() schema.GroupVersionResource {
	group := ""
	if k == kindNetworkPolicy || k == kindIngress {
		group = "networking.k8s.io"
	} else if k.isWorkload() {
		group = "apps"
	} else if k.grantsAccess() {
		group = "rbac.authorization.k8s.io"
	}
	plural, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Group: group, Version: "v1", Kind: string(k)})
	return plural
}

// drainer names the Deployment that follows the workers' nodes, and its role. The engine serves without it.
const drainer = "space-drainer"

// drainerIn names the cluster-wide role of a namespace's drainers, and its binding.
func drainerIn(namespace string) string { return drainer + "-in-" + namespace }

const (
	nameLabel          = "app.kubernetes.io/name"
	partOfLabel        = "app.kubernetes.io/part-of"
	partOf             = "space"
	checksumAnnotation = "space/checksum"
)

// engineObjects selects the engine's objects.
func engineObjects() metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: partOfLabel + "=" + partOf}
}
