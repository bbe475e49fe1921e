package cli

import (
	"strings"
	"testing"

	"example.com/space/engine"
)

func TestDfNamesBootSnapshotsAndKeepsTheirJSONKind(t *testing.T) {
	m := newMockEngine(t, nil)
	items := []engine.UsageItem{{Kind: "shape", Name: "base", Bytes: 1 << 20}}
	m.Handle("/", reply(engine.DiskUsage{Workers: []engine.WorkerUsage{{Worker: "w1", Items: items}}}))
	for line, want := range map[string]string{"df": "boot snapshot", "df -v": "boot snapshot", "df --json": `"shape"`} {
		if got := m.run(line); got.code != 0 || !strings.Contains(got.stdout, want) {
			t.Errorf("%s: got %+v, want %s", line, got, want)
		}
	}
}
