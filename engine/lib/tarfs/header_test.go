package tarfs

import (
	"archive/tar"
	"bytes"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestAnyHeaderReadsBackTheSame(t *testing.T) {
	text := rapid.Custom(func(t *rapid.T) string {
		return strings.Repeat(rapid.SampledFrom([]string{"a", "é", "\xff", "\n", "d/f"}).Draw(t, "piece"), rapid.IntRange(1, 1100).Draw(t, "count"))
	})
	moment := rapid.Custom(func(t *rapid.T) time.Time {
		return time.Unix(rapid.Int64Range(-1<<34, 1<<34).Draw(t, "seconds"), rapid.Int64Range(0, 999_999_999).Draw(t, "nanoseconds"))
	})
	var encoder headerEncoder
	rapid.Check(t, func(t *rapid.T) {
		xattr := text.Draw(t, "xattr")
		want := tar.Header{
			Typeflag: tar.TypeReg, Name: text.Draw(t, "name"), Linkname: text.Draw(t, "link"), Size: rapid.Int64Min(0).Draw(t, "size"),
			Mode: rapid.Int64Range(0, 0o7777).Draw(t, "mode"), Uid: int(rapid.Uint32().Draw(t, "uid")), Gid: int(rapid.Uint32().Draw(t, "gid")),
			Uname: text.Draw(t, "user"), Gname: text.Draw(t, "group"), ModTime: moment.Draw(t, "modified"), AccessTime: moment.Draw(t, "accessed"),
			Devmajor: rapid.Int64Range(0, 1<<12).Draw(t, "major"), Devminor: rapid.Int64Range(0, 1<<20).Draw(t, "minor"),
			PAXRecords: map[string]string{"SPACE.test": xattr},
		}
		got, err := tar.NewReader(bytes.NewReader(encoder.encode(&want))).Next()
		must(t, err)
		kept := got.PAXRecords["SPACE.test"]
		if got.Format, got.PAXRecords, want.PAXRecords = tar.FormatUnknown, nil, nil; !reflect.DeepEqual(*got, want) || kept != xattr {
			t.Fatalf("got %+v and %q", *got, kept)
		}
	})
}
