package deploy

import (
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"example.com/space/manifests"
)

// fields is a YAML mapping.
type fields = map[string]any

// object is one Kubernetes object.
type object fields

func (o object) kind() kind {
	name, _ := o["kind"].(string)
	return kind(name)
}

func (o object) name() string {
	name, _ := o.at("metadata")["name"].(string)
	return name
}

// at returns a nested mapping, and creates it if it is missing.
func (o object) at(path ...string) fields {
	here := fields(o)
	for _, key := range path {
		next, ok := here[key].(fields)
		if !ok {
			next = fields{}
			here[key] = next
		}
		here = next
	}
	return here
}

func find(objects []object, kind kind, name string) object {
	if i := slices.IndexFunc(objects, func(o object) bool { return o.kind() == kind && o.name() == name }); i >= 0 {
		return objects[i]
	}
	return nil
}

// kustomization is the part of a kustomization.yaml that is needed to assemble its objects.
type kustomization struct {
	Resources []string
	Patches   []struct{ Path string }
}

// addFolder adds the objects in a folder of manifests, and applies its patches. It does not follow references to
// other folders. A patch for an object that is left out, such as the built-in database, is ignored.
func addFolder(objects []object, dir string) ([]object, error) {
	listings, err := readDocuments[kustomization](dir + "/kustomization.yaml")
	if err != nil {
		return nil, err
	}
	for _, file := range listings[0].Resources {
		if strings.HasSuffix(file, ".yaml") {
			added, err := readDocuments[object](dir + "/" + file)
			if err != nil {
				return nil, err
			}
			objects = append(objects, added...)
		}
	}
	for _, file := range listings[0].Patches {
		patches, err := readDocuments[object](dir + "/" + file.Path)
		if err != nil {
			return nil, err
		}
		for _, patch := range patches {
			if target := find(objects, patch.kind(), patch.name()); target != nil {
				merge(fields(target), fields(patch))
			}
		}
	}
	return objects, nil
}

func readDocuments[T any](file string) ([]T, error) {
	text, err := manifests.Files.ReadFile(file)
	if err != nil {
		return nil, err
	}
	documents := strings.Split(string(text), "\n---\n")
	parsed := make([]T, len(documents))
	for i, document := range documents {
		if err := yaml.Unmarshal([]byte(document), &parsed[i]); err != nil {
			return nil, fmt.Errorf("manifests/%s: %w", file, err)
		}
	}
	return parsed, nil
}

// mapStrings replaces each string value, in place.
func mapStrings(value any, replace func(string) string) any {
	switch value := value.(type) {
	case string:
		return replace(value)
	case fields:
		for key, item := range value {
			value[key] = mapStrings(item, replace)
		}
	case []any:
		for i, item := range value {
			value[i] = mapStrings(item, replace)
		}
	}
	return value
}

// merge applies a patch by the rules that package manifests states.
func merge(base, patch any) any {
	switch patch := patch.(type) {
	case fields:
		merged, ok := base.(fields)
		if !ok {
			return patch
		}
		for key, value := range patch {
			if merged[key] = merge(merged[key], value); value == nil {
				delete(merged, key)
			}
		}
		return merged
	case []any:
		if merged, ok := base.([]any); ok && len(patch) > 0 && itemName(patch[0]) != "" {
			return mergeByName(merged, patch)
		}
	}
	return patch
}

func mergeByName(base, patch []any) []any {
	for _, item := range patch {
		if i := slices.IndexFunc(base, func(old any) bool { return itemName(old) == itemName(item) }); i >= 0 {
			base[i] = merge(base[i], item)
		} else {
			base = append(base, item)
		}
	}
	return base
}

func itemName(item any) string {
	mapping, _ := item.(fields)
	name, _ := mapping["name"].(string)
	return name
}
