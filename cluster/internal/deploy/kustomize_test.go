package deploy

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"example.com/space/manifests"
)

// ownOverlay is an installation's overlay, as the docs describe it.
const ownOverlay = `
resources: [../generic]
namespace: agents
images:
  - {name: registry.example/space, newName: registry.test/team/space, newTag: v1}
configMapGenerator:
  - {name: space-blobs, behavior: merge, literals: [SPACE_BLOBS=s3://templates, AWS_REGION=eu-west-1]}
  - {name: space-listeners, behavior: merge, literals: [SPACE_NODE_ADDRESS=192.0.2.10]}
`

func TestKustomizeBuildsTheSameObjects(t *testing.T) {
	dir := t.TempDir()
	if err := errors.Join(
		os.CopyFS(dir, manifests.Files), os.Mkdir(filepath.Join(dir, "overlays/own"), 0o700),
		os.WriteFile(filepath.Join(dir, "overlays/own/kustomization.yaml"), []byte(ownOverlay), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	for name, settings := range map[string]Settings{
		"kind":    {Overlay: OverlayKind, Image: ExampleImage},
		"generic": {Overlay: OverlayGeneric, Image: ExampleImage, S3: S3{Bucket: ExampleBucket}},
		"eks": {
			Overlay: OverlayEKS, Image: ExampleImage, S3: S3{Bucket: ExampleBucket, RoleARN: ExampleRoleARN},
			APIURL: "https://" + ExampleAPIHost, DataPlaneURL: "https://" + ExampleDataPlaneHost,
		},
		"own": {
			Overlay: OverlayGeneric, Namespace: "agents", Image: "registry.test/team/space:v1",
			S3: S3{Bucket: "s3://templates", Region: "eu-west-1"}, NodeAddress: "192.0.2.10",
		},
	} {
		t.Run(name, func(t *testing.T) {
			built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(),
				filepath.Join(dir, "overlays", name))
			if err != nil {
				t.Fatal(err)
			}
			// Only the space command gives each namespace a workers' folder and a ClusterRole of its own.
			rendered := strings.NewReplacer(settings.workerDir(), WorkerDir, drainerIn(settings.namespace()), drainerIn(DefaultNamespace)).
				Replace(string(must(Render(settings))))
			got, want := normalized(t, string(must(built.AsYaml()))), normalized(t, rendered)
			if len(got) != len(want) {
				t.Errorf("kustomize built %v, want %v", slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
			}
			for id := range want {
				if got[id] != want[id] {
					t.Errorf("kustomize built %s as:\n%s\nwant:\n%s", id, got[id], want[id])
				}
			}
		})
	}
}

// normalized returns each object's YAML by kind and name. It drops the checksum, which only the space command adds,
// and sorts volumes and mounts, which kustomize's patches put first in their lists.
func normalized(t *testing.T, documents string) map[string]string {
	sortByName := func(list any) {
		items, _ := list.([]any)
		slices.SortFunc(items, func(a, b any) int { return cmp.Compare(itemName(a), itemName(b)) })
	}
	objects := map[string]string{}
	for document := range strings.SplitSeq(documents, "\n---\n") {
		o := parse[object](t, document+"\n")
		if o.kind().isWorkload() {
			delete(o.at("spec", "template", "metadata", "annotations"), checksumAnnotation)
			pod := o.at("spec", "template", "spec")
			sortByName(pod["volumes"])
			sortByName(pod["containers"].([]any)[0].(fields)["volumeMounts"])
		}
		objects[string(o.kind())+"/"+o.name()] = string(must(yaml.Marshal(o)))
	}
	return objects
}
