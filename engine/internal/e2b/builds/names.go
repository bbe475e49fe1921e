package builds

import (
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/templates"
)

const (
	// defaultTag is what E2B calls engine.DefaultTag.
	defaultTag = "default"
	// slashInID stands for a name's slash in a template's id, which some SDKs put into paths unescaped.
	slashInID = "~"
)

// Origin is what a sandbox starts from. Exactly one field is set.
type Origin struct {
	// Template is a native reference.
	Template string
	// Snapshot is a native id.
	Snapshot string
}

// Resolve reads what E2B takes as a template: an id, a name, name:tag, name:buildID or a snapshot's id.
// The origin may not exist. Its base is e2b-base, unless the user has replaced the base template.
func Resolve(c *edge.Call, e *edge.Edge, templateID string) (Origin, error) {
	if snapshot, ok := snapshotOf(templateID); ok {
		return Origin{Snapshot: string(snapshot)}, nil
	}
	ref, err := resolveRef(c, e, templateID)
	if err != nil {
		return Origin{}, err
	}
	if ref.String() == engine.DefaultTemplate {
		if base, err := e.Templates.Get(c, c.Caller, engine.DefaultTemplate); err != nil {
			return Origin{}, err
		} else if templates.IsBase(base.Manifest) {
			return Origin{Template: templates.E2BBase}, nil
		}
	}
	return Origin{Template: ref.String()}, nil
}

func resolveRef(c *edge.Call, e *edge.Edge, text string) (engine.TemplateRef, error) {
	ref, err := parseRef(text)
	if err != nil {
		return ref, engine.Errorf(engine.CodeNotFound, "template %.200q does not exist: see `space template ls`", text)
	}
	return server{e}.pin(c, ref)
}

// IDOf returns E2B's id of the template that a native reference names.
func IDOf(nativeTemplateRef string) string {
	name, _, _ := strings.Cut(nativeTemplateRef, "@")
	name, _, _ = strings.Cut(name, ":")
	return strings.ReplaceAll(name, "/", slashInID)
}

// NativeName returns the native reference for a name or name:tag that something is to be published as.
func NativeName(text string) (engine.TemplateRef, error) {
	ref, err := parseRef(text)
	_, isID := snapshotOf(ref.Name)
	if name, _, _ := strings.Cut(text, ":"); err != nil || isID || ref.Tag == "" || !strings.EqualFold(strings.TrimSpace(name), ref.Name) &&
		IDOf(ref.Name) != name {
		return ref, engine.Errorf(engine.CodeInvalidRequest,
			"%.200q cannot name a template: write name or name:tag, each of at most 128 letters, "+
				"digits, dots, hyphens and underscores, that start with a letter or a digit; `seed` and names of 32 hex digits are reserved", text)
	}
	return ref, nil
}

// NameOf undoes NativeName, and spells the tag out.
func NameOf(ref engine.TemplateRef) string { return ref.Name + ":" + swapTag(ref.Tag) }

// parseRef folds the name's case, as E2B does.
func parseRef(text string) (engine.TemplateRef, error) {
	name, tag, tagged := strings.Cut(strings.TrimSpace(text), ":")
	name = strings.ToLower(strings.ReplaceAll(name, slashInID, "/"))
	if tagged {
		name += ":" + swapTag(tag)
	}
	return engine.ParseTemplateRef(name)
}

// swapTag translates a tag in either direction. To E2B `latest` is a tag like any other, so it must not move the default.
func swapTag(tag string) string {
	switch tag {
	case defaultTag:
		return engine.DefaultTag
	case engine.DefaultTag:
		return defaultTag
	default:
		return tag
	}
}

func snapshotOf(templateID string) (engine.SnapshotID, bool) {
	text := strings.TrimSuffix(templateID, ":"+defaultTag)
	id, ok := edge.Lengthen[engine.SnapshotID](engine.SnapshotIDPrefix, text)
	return id, ok && (text == string(id) || text == string(edge.Shorten(id)))
}

// IDForSandbox is IDOf for a sandbox's template. It calls the default one base, as the client did.
func IDForSandbox(template string) string {
	if template == templates.E2BBase {
		return engine.DefaultTemplate
	}
	return IDOf(template)
}
