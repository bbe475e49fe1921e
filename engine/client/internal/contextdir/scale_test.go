package contextdir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"example.com/space/engine"
)

// BenchmarkScale lists and hashes a context with 50 files in a folder.
func BenchmarkScale(b *testing.B) {
	for _, count := range []int{1000, 10_000} {
		b.Run(fmt.Sprint("context/", count), func(b *testing.B) {
			top := b.TempDir()
			for i := range count {
				file := filepath.Join(top, fmt.Sprintf("part%d/file%d.go", i/50, i))
				if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(file), 0o644)); err != nil {
					b.Fatal(err)
				}
			}
			limits := Limits{Files: engine.MaxContextFiles, Bytes: engine.MaxContextBytes}
			b.ReportAllocs()
			for b.Loop() {
				dir, err := Open(b.Context(), top, []string{"."}, []string{".git", "**/node_modules", "**/*.log"}, limits)
				if err != nil {
					b.Fatal(err)
				}
				if err := errors.Join(dir.Hash(b.Context()), dir.Close()); err != nil || len(dir.Entries) < count {
					b.Fatalf("got %d entries, %v", len(dir.Entries), err)
				}
			}
		})
	}
}
