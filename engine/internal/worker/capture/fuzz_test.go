package capture

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The inventory is the one part of a snapshot's manifest that names paths.
func FuzzManifestInventory(f *testing.F) {
	f.Add([]byte(`[{"path":".","folder":true},{"path":"logs","folder":true},{"path":"logs/a","size":3}]`))
	f.Add([]byte(`[{"path":"../beside","size":1}]`))
	f.Add([]byte(`[{"path":".","folder":true},{"path":"a","size":9223372036854775807}]`))
	f.Fuzz(func(t *testing.T, text []byte) {
		var items fileList
		if json.Unmarshal(text, &items) != nil || items.validate() != nil {
			return
		}
		top := t.TempDir()
		dir := filepath.Join(top, "heritage")
		if items.unpack(strings.NewReader("some content"), dir) == nil {
			must(t, items.check(dir))
		}
		made, err := os.ReadDir(top)
		if must(t, err); len(made) > 1 || len(made) == 1 && made[0].Name() != "heritage" {
			t.Fatalf("it made %v", made)
		}
	})
}
