package durable

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestRecordOfANewerFormatIsRefusedByName(t *testing.T) {
	path := filepath.Join(t.TempDir(), "record.json")
	if err := WriteRecord(path, 2, []string{"another shape"}); err != nil {
		t.Fatal(err)
	}
	_, err := ReadRecord[struct{ Name string }](path, 1)
	if newer, ok := errors.AsType[*NewerFormatError](err); !ok || newer.Found != 2 {
		t.Errorf("reading format 2 as 1: %v", err)
	}
	if got, err := ReadRecord[[]string](path, 3); err != nil || got[0] != "another shape" {
		t.Errorf("reading format 2 as 3: %v, %v", got, err)
	}
}

func TestBuildDirLeavesNothingOfAFailure(t *testing.T) {
	parent := t.TempDir()
	failure := errors.New("out of space")
	err := BuildDir(filepath.Join(parent, "built"), func(staged string) error {
		return errors.Join(os.WriteFile(filepath.Join(staged, "half"), nil, 0o600), failure)
	})
	if left, _ := os.ReadDir(parent); !errors.Is(err, failure) || len(left) > 0 {
		t.Errorf("got %v, and left %v", err, left)
	}
}
