package deploy

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	"sigs.k8s.io/yaml"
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
	objects = slices.Concat(objects, s.configMaps(), s.secretObjects())
	for _, object := range objects {
		s.setOwnership(object)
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

// setOwnership marks an object as the engine's.
func (s Settings) setOwnership(o object) {
	o.at("metadata", "labels")[partOfLabel] = partOf
	if o.kind().isNamespaced() {
		o.at("metadata")["namespace"] = s.namespace()
	}
	if o["subjects"] != nil {
		o["subjects"] = []any{fields{"kind": string(kindServiceAccount), "name": drainer, "namespace": s.namespace()}}
	}
}

func (s Settings) hasOwnDatabase() bool { return s.Database.URL == "" && s.Overlay != OverlayEKS }

// folders returns the folders of manifests to combine, in order. The settings choose the components, where kustomize
// would take those that the overlay lists.
func (s Settings) folders() []string {
	dirs := []string{"base", "external-database"}
	if s.hasOwnDatabase() {
		dirs[1] = "postgres"
	}
	if len(s.outboundURLs()) > 0 {
		dirs = append(dirs, "outbound")
	}
	return append(dirs, "overlays/"+string(s.Overlay))
}

// overlaid returns the objects in the manifests, with the settings in place of their example values.
func (s Settings) overlaid() (objects []object, err error) {
	for _, dir := range s.folders() {
		if objects, err = addFolder(objects, dir); err != nil {
			return nil, err
		}
	}
	replacements := s.replacements()
	for _, object := range objects {
		mapStrings(fields(object), func(text string) string {
			if value, found := replacements[text]; found {
				return value
			}
			return text
		})
	}
	find(objects, kindNamespace, DefaultNamespace).at("metadata")["name"] = s.namespace()
	s.setEgressPorts(objects)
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

// The example values in the manifests, which stand for what each installation must supply.
const (
	ExampleImage         = "registry.example/space"
	ExampleBucket        = "s3://amzn-s3-demo-bucket" // a name that AWS lets nobody own
	ExampleRoleARN       = "arn:aws:iam::000000000000:role/example"
	ExampleAPIHost       = "api.space.example"
	ExampleDataPlaneHost = "data.space.example"
)

// replacements maps whole string values in the manifests to the values that the settings give them.
func (s Settings) replacements() map[string]string {
	values := map[string]string{
		ExampleImage: s.Image, "auto": cmp.Or(string(s.VMM), "auto"), WorkerDir: s.workerDir(),
		drainerIn(DefaultNamespace): drainerIn(s.namespace()),
		ExampleRoleARN:              s.S3.RoleARN, ExampleAPIHost: hostOf(s.APIURL), ExampleDataPlaneHost: hostOf(s.DataPlaneURL),
	}
	if s.Overlay == OverlayGeneric && !s.ServesTLS() { // the user's ingress is in front
		values["NodePort"], values["HTTPS"] = "ClusterIP", "HTTP"
	}
	return values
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
