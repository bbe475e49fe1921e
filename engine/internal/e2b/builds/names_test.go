package builds

import (
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
)

func TestNames(t *testing.T) {
	snapshot := engine.NewSnapshotID()
	for text, want := range map[string]Origin{
		"app":                          {Template: "app"},
		"App:default":                  {Template: "app"},
		"app:latest":                   {Template: "app:default"},
		IDOf("team/app:v1") + ":V2":    {Template: "team/app:V2"},
		string(edge.Shorten(snapshot)): {Snapshot: string(snapshot)},
	} {
		if got, err := Resolve(nil, nil, text); err != nil || got != want {
			t.Errorf("%s is %+v: %v", text, got, err)
		}
	}
	for _, text := range []string{"", "_app", "a b", "app:", ":v1", "seed", "app@sha256:0123456789abcdef", string(edge.Shorten(snapshot))} {
		if ref, err := NativeName(text); engine.CodeOf(err) != engine.CodeInvalidRequest {
			t.Errorf("%q names %v: %v", text, ref, err)
		}
	}
}
