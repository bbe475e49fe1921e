package deploy

import (
	"net/url"
	"slices"
	"strings"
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

// path returns the URL path of an object, or of its collection if name is empty.
func (k kind) path(namespace, name string) string {
	group, plural := "/api/v1", strings.ToLower(string(k))+"s"
	switch {
	case k == kindNamespace:
		return "/api/v1/namespaces/" + url.PathEscape(namespace)
	case k == kindNetworkPolicy:
		group, plural = "/apis/networking.k8s.io/v1", "networkpolicies"
	case k == kindIngress:
		group, plural = "/apis/networking.k8s.io/v1", "ingresses"
	case k.isWorkload():
		group = "/apis/apps/v1"
	}
	return strings.TrimSuffix(group+"/namespaces/"+url.PathEscape(namespace)+"/"+plural+"/"+url.PathEscape(name), "/")
}

const (
	nameLabel          = "app.kubernetes.io/name"
	partOfLabel        = "app.kubernetes.io/part-of"
	partOf             = "space"
	checksumAnnotation = "space/checksum"
)

// ours selects the engine's objects.
func ours() url.Values { return url.Values{"labelSelector": {partOfLabel + "=" + partOf}} }
