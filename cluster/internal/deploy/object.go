package deploy

import (
	"fmt"
	"io/fs"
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

// at returns a nested mapping, which it makes if need be.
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

// load parses a folder of manifests, and puts settings in place of their ${NAME}.
func load(dir string, settings map[string]string) ([]object, error) {
	files, err := fs.Glob(manifests.Files, dir+"/*.yaml")
	if err != nil {
		return nil, err
	}
	var objects []object
	for _, file := range files {
		text, err := manifests.Files.ReadFile(file)
		if err != nil {
			return nil, err
		}
		for document := range strings.SplitSeq(string(text), "\n---\n") {
			var parsed fields
			if err := yaml.UnmarshalStrict([]byte(document), &parsed); err != nil {
				return nil, fmt.Errorf("manifests/%s: %w", file, err)
			}
			mapStrings(parsed, func(text string) string {
				if value, isSetting := settings[text]; isSetting {
					return value
				}
				return text
			})
			objects = append(objects, parsed)
		}
	}
	return objects, nil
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
