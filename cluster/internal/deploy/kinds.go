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
	kindNamespace      kind = "Namespace"
	kindServiceAccount kind = "ServiceAccount"
	kindSecret         kind = "Secret"
	kindConfigMap      kind = "ConfigMap"
	kindNetworkPolicy  kind = "NetworkPolicy"
	kindService        kind = "Service"
	kindIngress        kind = "Ingress"
	kindStatefulSet    kind = "StatefulSet"
	kindDaemonSet      kind = "DaemonSet"
	kindDeployment     kind = "Deployment"
	kindClaim          kind = "PersistentVolumeClaim"
	kindPod            kind = "Pod"
	kindEvent          kind = "Event"
)

var (
	workloadKinds = []kind{kindStatefulSet, kindDaemonSet, kindDeployment}
	// appliedKinds is in the order of applying: what a pod needs comes before the pod.
	appliedKinds = slices.Concat([]kind{
		kindNamespace, kindServiceAccount, kindSecret, kindConfigMap, kindNetworkPolicy, kindService, kindIngress,
	}, workloadKinds)
)

func (k kind) isWorkload() bool { return slices.Contains(workloadKinds, k) }

// resource returns the API resource of a kind. The guess is right for every kind above.
func (k kind) resource() schema.GroupVersionResource {
	group := ""
	if k == kindNetworkPolicy || k == kindIngress {
		group = "networking.k8s.io"
	} else if k.isWorkload() {
		group = "apps"
	}
	plural, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Group: group, Version: "v1", Kind: string(k)})
	return plural
}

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
