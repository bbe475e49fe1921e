package archive

import (
	"archive/tar"
	"bytes"
	"maps"
	"os"
	"strings"
	"testing"
)

// The fuzzer picks the names, since it would rarely get past a header's checksum by itself.
func FuzzUnpack(f *testing.F) {
	f.Add("t/link", "..", byte(tar.TypeSymlink), "t/link/keep", "", byte(tar.TypeReg))
	f.Add("t/a", "", byte(tar.TypeReg), "t/b", "t/../keep", byte(tar.TypeLink))
	f.Add("t", "keep", byte(tar.TypeSymlink), "t", "", byte(tar.TypeDir))
	f.Fuzz(func(t *testing.T, first, firstLink string, firstKind byte, second, secondLink string, secondKind byte) {
		var data bytes.Buffer
		writer := tar.NewWriter(&data)
		if writer.WriteHeader(&tar.Header{Name: first, Linkname: firstLink, Typeflag: firstKind, Mode: 0o6777}) != nil ||
			writer.WriteHeader(&tar.Header{Name: second, Linkname: secondLink, Typeflag: secondKind, Mode: 0o6777}) != nil {
			return
		}
		top := t.TempDir()
		folder := top + "/folder"
		must(t, writer.Close(), os.Mkdir(folder, 0o755), os.WriteFile(folder+"/keep", []byte("beside"), 0o600), os.WriteFile(top+"/keep", []byte("above"), 0o600))
		before := describe(t, top)
		_ = Unpack(&data, Target{folder, "t", "target"}, nil) // A refusal must change nothing outside either.
		after := describe(t, top)
		maps.DeleteFunc(after, func(name, _ string) bool { return strings.HasPrefix(name+"/", "/folder/target/") })
		if !maps.Equal(after, before) {
			t.Fatalf("before %q\nafter %q", before, after)
		}
	})
}
