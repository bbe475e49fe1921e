package deploy

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	"sigs.k8s.io/yaml"

	"example.com/space/engine"
)

// Render returns the manifests as YAML, in the order in which to apply them.
func Render(settings Settings) ([]byte, error) {
	objects, err := settings.objects()
	if err != nil {
		return nil, err
	}
	documents := make([][]byte, len(objects))
	for i, object := range objects {
		if documents[i], err = yaml.Marshal(object); err != nil {
			return nil, err
		}
	}
	return bytes.Join(documents, []byte("---\n")), nil
}

func (s Settings) objects() ([]object, error) {
	if err := s.Check(); err != nil {
		return nil, err
	}
	objects, err := s.overlaid()
	if err != nil {
		return nil, err
	}
	objects = slices.Concat(objects, s.configMaps(), s.secretObjects(), s.outsidePolicies())
	for _, object := range objects {
		s.adopt(object)
	}
	for _, object := range objects {
		if object.kind().isWorkload() {
			if object.at("spec", "template", "metadata", "annotations")[checksumAnnotation], err = checksum(object, objects); err != nil {
				return nil, err
			}
		}
	}
	slices.SortStableFunc(objects, func(a, b object) int {
		return slices.Index(appliedKinds, a.kind()) - slices.Index(appliedKinds, b.kind())
	})
	return objects, nil
}

// adopt marks an object as the engine's.
func (s Settings) adopt(o object) {
	o.at("metadata", "labels")[partOfLabel] = partOf
	if o.kind() != kindNamespace {
		o.at("metadata")["namespace"] = s.namespace()
	}
}

func (s Settings) hasOwnDatabase() bool { return s.Database.URL == "" && s.Overlay != OverlayEKS }

func (s Settings) overlaid() ([]object, error) {
	dirs := []string{"base", "overlays/" + string(s.Overlay)}
	if s.hasOwnDatabase() {
		dirs = slices.Insert(dirs, 1, "postgres")
	}
	var objects []object
	for _, dir := range dirs {
		loaded, err := load(dir, s.placeholders())
		if err != nil {
			return nil, err
		}
		for _, next := range loaded {
			if base := find(objects, next.kind(), next.name()); base != nil {
				merge(fields(base), fields(next))
			} else if next["apiVersion"] != nil { // else it patches something that is left out
				objects = append(objects, next)
			}
		}
	}
	if ingress := find(objects, kindIngress, "space"); ingress != nil && s.E2BURL != "" {
		routeE2B(ingress, hostOf(s.E2BURL))
	}
	return objects, nil
}

// routeE2B adds a rule to an overlay's ingress.
func routeE2B(ingress object, host string) {
	backend := fields{"service": fields{"name": API.objectName(), "port": fields{"name": string(E2BPort)}}}
	rule := fields{"host": host, "http": fields{"paths": []any{fields{"path": "/", "pathType": "Prefix", "backend": backend}}}}
	spec := ingress.at("spec")
	rules, _ := spec["rules"].([]any)
	secured, _ := spec["tls"].([]any)
	spec["rules"], spec["tls"] = append(rules, rule), append(secured, fields{"hosts": []any{host}})
}

func (s Settings) placeholders() map[string]string {
	mode, serviceType := engine.ModeKubernetes, "NodePort"
	if s.Overlay == OverlayKind {
		mode = engine.ModeKind
	}
	if s.APIURL != "" {
		serviceType = "ClusterIP"
	}
	scheme := "HTTP"
	if s.ServesTLS() {
		scheme = "HTTPS"
	}
	return map[string]string{
		"${NAMESPACE}": s.namespace(), "${IMAGE}": s.Image, "${MODE}": string(mode), "${VMM}": cmp.Or(string(s.VMM), "auto"),
		"${WORKER_DIR}": s.workerDir(), "${SERVICE_TYPE}": serviceType, "${S3_ROLE}": s.S3.RoleARN,
		"${API_HOST}": hostOf(s.APIURL), "${DATA_PLANE_HOST}": hostOf(s.DataPlaneURL), "${SCHEME}": scheme,
	}
}

// checksum covers a workload's pod and the Secrets and ConfigMaps that it names, so that a change of one rolls the
// pods that read it, and a pod shows whether it is of the newest revision.
func checksum(workload object, objects []object) (string, error) {
	pod := workload.at("spec", "template", "spec")
	named := map[string]bool{}
	mapStrings(pod, func(text string) string { named[text] = true; return text })
	covered := []fields{pod}
	for _, object := range objects {
		if named[object.name()] && (object.kind() == kindSecret || object.kind() == kindConfigMap || object.kind() == kindServiceAccount) {
			covered = append(covered, object)
		}
	}
	encoded, err := json.Marshal(covered)
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:16]), err
}
