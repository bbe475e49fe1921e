package engine_test

import (
	"reflect"
	"strings"
	"testing"

	"example.com/space/engine"
)

// readsBack requires that what parse accepts is printed as text that means the same.
func readsBack[T any](f *testing.F, parse func(string) (T, error), format func(T) string, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		first, err := parse(text)
		if err != nil {
			return
		}
		if second, err := parse(format(first)); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%q is %#v, printed as %q, which is %#v (%v)", text, first, format(first), second, err)
		}
	})
}

func FuzzDuration(f *testing.F) {
	readsBack(f, engine.ParseDuration, engine.Duration.String, "30s", "1h30m", "1.5d 2h", "106751d23h", "-1s", "nand", "0")
}

func FuzzTemplateRef(f *testing.F) {
	readsBack(f, engine.ParseTemplateRef, engine.TemplateRef.String, "seed", "a/b:v1.2", "app@sha256:0123456789ab", "a:b:c", "@")
}

func FuzzScannedFile(f *testing.F) {
	format := func(file engine.ScannedFile) string {
		return strings.TrimSuffix(string(file.AppendRecord(nil)), "\x00")
	}
	readsBack(f, engine.ParseScannedFile, format, "81a4 5 2a 17 0 a b\xff", "-1 0 0 0 0 ", "1 2 3")
}

func FuzzTemplateManifest(f *testing.F) {
	f.Add([]byte(`{"format_version":99,"rootfs":[]}`))
	f.Add([]byte(`{"format_version":1,"architecture":"` + engine.Architecture + `","rootfs":{"digest":"sha256:` + strings.Repeat("a", 64) + `","size":1,"image_size":1}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		manifest, digest, err := engine.ParseManifest(data)
		if err != nil {
			if engine.CodeOf(err) == engine.CodeInternal {
				t.Fatalf("a bad manifest is the engine's fault: %v", err)
			}
		} else if rootfs := manifest.Rootfs; !digest.Valid() || !rootfs.Digest.Valid() || rootfs.ImageSize < 1 || rootfs.ImageSize > engine.MaxDiskMiB<<20 {
			t.Fatalf("accepted %+v as %s", manifest, digest)
		}
	})
}
