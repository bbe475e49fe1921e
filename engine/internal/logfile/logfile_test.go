package logfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func fill(t *testing.T, flags int) (kept, written string) {
	t.Helper()
	file, err := os.OpenFile(filepath.Join(t.TempDir(), "log"), os.O_CREATE|flags, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	log := Bounded(file, 400)
	for i := range 500 {
		written += fmt.Sprintln("line", i)
		fmt.Fprintln(log, "line", i)
	}
	text, _ := os.ReadFile(file.Name())
	return string(text), written
}

func TestTheNewestWholeLinesAreKept(t *testing.T) {
	if kept, written := fill(t, os.O_RDWR|os.O_APPEND); len(kept) < 80 || len(kept) > 400 || !strings.HasSuffix(written, "\n"+kept) {
		t.Errorf("kept %q", kept)
	}
}

func TestAShellsRedirectionIsLeftWhole(t *testing.T) {
	if kept, written := fill(t, os.O_WRONLY|os.O_APPEND); kept != written {
		t.Errorf("kept %d bytes of %d", len(kept), len(written))
	}
}
