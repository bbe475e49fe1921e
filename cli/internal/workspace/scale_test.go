package workspace

import (
	"fmt"
	"testing"
)

// BenchmarkScale scans and packs a project with 50 files in a folder.
func BenchmarkScale(b *testing.B) {
	for _, count := range []int{1000, 10_000} {
		b.Run(fmt.Sprint("workspace/", count), func(b *testing.B) {
			project, files := b.TempDir(), contents{".gitignore": "node_modules/\n*.log\n"}
			for i := range count - 1 {
				files[fmt.Sprintf("part%d/file%d.go", i/50, i)] = fmt.Sprint("package p", i)
			}
			put(b, project, files)
			b.ReportAllocs()
			for b.Loop() {
				upload, err := Registry{Dir: b.TempDir()}.Pack(b.Context(), project)
				check(b, err)
				if len(upload.files) != count {
					b.Fatalf("packed %d files", len(upload.files))
				}
				upload.Close()
			}
		})
	}
}
