package tarfs

import (
	"archive/tar"
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"example.com/space/engine"
)

func must(t rapid.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func pack(t rapid.TB, source, name string) (*bytes.Buffer, []engine.CopyNotice) {
	t.Helper()
	var data bytes.Buffer
	var report engine.CopyReport
	packer := NewPacker(&data, PackOptions{Keep: KeepForCopy, Report: report.Add})
	must(t, packer.AddTree(source, name), packer.Close())
	return &data, report.Notices
}

func unpack(data io.Reader, folder string, trusted bool) ([]engine.CopyNotice, error) {
	var report engine.CopyReport
	err := Unpack(data, UnpackOptions{
		Folder: folder, Trusted: trusted, Preserve: true, Report: report.Add,
		Locate:     func(entry string) (string, error) { return path.Clean(entry), nil },
		StagedName: func(bool) string { return rand.Text() },
	})
	return report.Notices, err
}

// describe maps each path below root to all that a copy keeps of it, but for its access time.
func describe(t rapid.TB, root string) map[string]string {
	tree := map[string]string{}
	must(t, filepath.Walk(root, func(name string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		value := make([]byte, 100)
		size, _ := unix.Lgetxattr(name, "user.k", value)
		detail, _ := os.Readlink(name)
		if info.Mode().IsRegular() {
			detail = fmt.Sprint(info.Size(), " bytes, ", info.Sys().(*syscall.Stat_t).Nlink, " names: ", dataOf(t, name))
		}
		tree[strings.TrimPrefix(name, root)] = fmt.Sprintf("%s %d %q %s", info.Mode(), info.ModTime().UnixNano(), value[:max(size, 0)], detail)
		return nil
	}))
	return tree
}

// dataOf lists the bytes of a file that are not zero, and fails if it takes far more room than those need.
func dataOf(t rapid.TB, name string) map[int64]byte {
	file, err := os.Open(name)
	must(t, err)
	defer file.Close()
	info, err := file.Stat()
	must(t, err)
	data, found := []extent{{0, info.Size()}}, map[int64]byte{}
	if mapped, sparse := findData(int(file.Fd()), info.Size()); sparse {
		data = mapped
	}
	if totalLength(data) > 1<<20 {
		t.Fatalf("%s takes %d bytes", name, totalLength(data))
	}
	for _, part := range data {
		content, err := io.ReadAll(io.NewSectionReader(file, part.offset, part.length))
		must(t, err)
		for i, b := range content {
			if b != 0 {
				found[part.offset+int64(i)] = b
			}
		}
	}
	return found
}

func writeAt(t rapid.TB, name string, size int64, offsets ...int64) {
	file, err := os.Create(name)
	must(t, err, file.Truncate(size))
	for _, offset := range offsets {
		_, err := file.WriteAt([]byte{byte(offset) | 1}, offset)
		must(t, err)
	}
	must(t, file.Close())
}

func makeTree(t *testing.T, sparseBytes int64) string {
	source := t.TempDir() + "/tree"
	odd := source + "/sub/é \n\xff" + strings.Repeat("x", 150)
	must(t, os.MkdirAll(source+"/sub/empty", 0o750), os.WriteFile(source+"/file", []byte("data"), 0o751), os.Link(source+"/file", source+"/sub/hard"),
		os.Symlink("/nowhere", source+"/soft"), unix.Mkfifo(source+"/pipe", 0o640), unix.Chmod(source+"/sub", 0o1777))
	writeAt(t, odd, sparseBytes, 5, 1<<20, sparseBytes/2)
	writeAt(t, source+"/all-hole", sparseBytes)
	writeAt(t, source+"/ends-in-data", sparseBytes, sparseBytes-1)
	for _, name := range []string{source + "/file", source + "/sub", odd} {
		must(t, unix.Setxattr(name, "user.k", []byte("v\x00\n"), 0))
	}
	for _, name := range []string{"/file", "/soft", "/pipe", "/sub"} {
		must(t, times{{Sec: 1e9, Nsec: 1}, {Sec: 1e9, Nsec: 123456789}}.set(unix.AT_FDCWD, source+name))
	}
	return source
}

func TestACopyIsAsCpMakesIt(t *testing.T) {
	for _, trusted := range []bool{true, false} {
		source, dest := makeTree(t, 1<<40), t.TempDir()
		for round := range 2 { // the second copy lands on the first
			data, leftOut := pack(t, source, "copy")
			notices, err := unpack(data, dest, trusted)
			var status unix.Stat_t
			if must(t, err, unix.Stat(dest+"/copy/file", &status)); round == 0 && status.Atim != (unix.Timespec{Sec: 1e9, Nsec: 1}) {
				t.Errorf("the access time is %v", status.Atim)
			}
			if got, want := describe(t, dest+"/copy"), describe(t, source); !maps.Equal(got, want) || len(leftOut)+len(notices) > 0 {
				t.Fatalf("got %q\nwant %q\nwith %v and %v", got, want, leftOut, notices)
			}
		}
	}
}

func gnuTar(t *testing.T, input io.Reader, args ...string) *bytes.Buffer {
	var stdout, stderr bytes.Buffer
	cmd := exec.Command("tar", args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = input, &stdout, &stderr
	if err := cmd.Run(); err != nil || stderr.Len() > 0 {
		t.Fatalf("tar %s: %v: %s", args, err, &stderr)
	}
	return &stdout
}

func TestGNUTarReadsAndWritesTheSame(t *testing.T) {
	source, theirs := makeTree(t, 8<<20), t.TempDir()
	data, _ := pack(t, source, "tree")
	must(t, WriteReport(data, engine.CopyReport{}))
	gnuTar(t, data, "-xp", "--xattrs", "-C", theirs)
	copies := []string{theirs}
	for _, version := range []string{"0.1", "1.0"} {
		ours := t.TempDir()
		_, err := unpack(gnuTar(t, nil, "-c", "--format=posix", "--xattrs", "--sparse-version="+version, "-C", path.Dir(source), "tree"), ours, false)
		must(t, err)
		copies = append(copies, ours)
	}
	for i, folder := range copies {
		if got, want := describe(t, folder+"/tree"), describe(t, source); !maps.Equal(got, want) {
			t.Errorf("copy %d: got %q\nwant %q", i, got, want)
		}
	}
}

func TestAnySparseFileComesBackTheSame(t *testing.T) {
	source, dest := t.TempDir(), t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.Int64Range(1, 1<<20).Draw(t, "size")
		writeAt(t, source+"/f", size, rapid.SliceOfN(rapid.Int64Range(0, size-1), 0, 80).Draw(t, "offsets")...)
		must(t, os.WriteFile(source+"/next", []byte("next"), 0o644))
		data, _ := pack(t, source, Contents)

		standard := tar.NewReader(bytes.NewReader(data.Bytes()))
		_, err := standard.Next()
		expanded, readErr := io.ReadAll(standard)
		want, sourceErr := os.ReadFile(source + "/f")
		_, unpackErr := unpack(data, dest, false)
		got, destErr := os.ReadFile(dest + "/f")
		next, nextErr := os.ReadFile(dest + "/next")
		if must(t, err, readErr, sourceErr, unpackErr, destErr, nextErr); !bytes.Equal(got, want) || !bytes.Equal(expanded, want) || string(next) != "next" {
			t.Fatal("the contents differ")
		}
	})
}

func TestASparseEntryThatIsCutOffLeavesNoFile(t *testing.T) {
	source := t.TempDir()
	writeAt(t, source+"/f", 1<<30, 0, 1<<20)
	data, _ := pack(t, source, Contents)
	for cut := 3 * blockBytes; cut < data.Len()-2*blockBytes; cut += blockBytes {
		dest := t.TempDir()
		_, err := unpack(bytes.NewReader(data.Bytes()[:cut]), dest, false)
		if left, _ := os.ReadDir(dest); engine.CodeOf(err) != engine.CodeInvalidRequest || len(left) > 0 {
			t.Fatalf("cut at %d: got %v, leaving %v", cut, err, left)
		}
	}
}

func TestFilesWhoseStatedSizeIsWrongAreReadToTheirEnd(t *testing.T) {
	for _, source := range []string{"/proc/version", "/proc/filesystems", "/sys/class/net/lo/mtu"} {
		dest := t.TempDir()
		data, _ := pack(t, source, "f")
		_, err := unpack(data, dest, false)
		got, gotErr := os.ReadFile(dest + "/f")
		want, wantErr := os.ReadFile(source)
		if must(t, err, gotErr, wantErr); !bytes.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", source, got, want)
		}
	}
}

func TestAFileThatChangesSizeIsNeverSilentlyWrong(t *testing.T) {
	const large = 2 * smallFileBytes
	for _, c := range []struct {
		before, after, packed int
		noticed               bool
	}{{10, large, large, false}, {10, 5, 5, false}, {large, large + 1, large, true}, {large, 5, -1, false}} {
		source := t.TempDir() + "/f"
		must(t, os.WriteFile(source, make([]byte, c.before), 0o644))
		info, err := os.Lstat(source)
		must(t, err, os.WriteFile(source, make([]byte, c.after), 0o644))
		var data bytes.Buffer
		var report engine.CopyReport
		packer, packed := NewPacker(&data, PackOptions{Report: report.Add}), -1
		if packer.Add(Entry{Path: source, Name: "f", Info: info}) == nil {
			must(t, packer.Close())
			header, err := tar.NewReader(&data).Next()
			must(t, err)
			packed = int(header.Size)
		}
		if packed != c.packed || len(report.Notices) > 0 != c.noticed {
			t.Errorf("%+v: packed %d bytes, with %v", c, packed, report.Notices)
		}
	}
}

func TestWhatIsNotTakenFromAnUntrustedArchiveIsReported(t *testing.T) {
	var data bytes.Buffer
	packer, dest := NewPacker(&data, PackOptions{}), t.TempDir()
	xattrs := map[string]string{XattrRecord + "user.k": "v", XattrRecord + "security.capability": "x", XattrRecord + defaultACL: "x"}
	must(t, packer.AddHeader(&tar.Header{Name: "f", Mode: 0o7755, ModTime: time.Unix(1, 0), PAXRecords: xattrs}, nil),
		packer.AddHeader(&tar.Header{Name: "null", Typeflag: tar.TypeChar}, nil), packer.Close())
	notices, err := unpack(&data, dest, false)
	must(t, err)
	for _, want := range []string{"setuid", "setgid", "security.capability", defaultACL, "device"} {
		if !slices.ContainsFunc(notices, func(n engine.CopyNotice) bool { return strings.Contains(n.Message, want) }) {
			t.Errorf("%v says nothing of %s", notices, want)
		}
	}
	if got := describe(t, dest); len(got) != 2 || !strings.HasPrefix(got["/f"], `trwxr-xr-x 1000000000 "v"`) {
		t.Errorf("got %q", got)
	}
}

func TestOnlyATrustedArchiveFollowsALinkThatWasThere(t *testing.T) {
	source := t.TempDir()
	must(t, os.Mkdir(source+"/lib", 0o700), os.WriteFile(source+"/lib/f", nil, 0o644))
	for _, trusted := range []bool{true, false} {
		dest := t.TempDir()
		must(t, os.Mkdir(dest+"/real", 0o755), os.Symlink("real", dest+"/lib"))
		data, _ := pack(t, source, Contents)
		_, err := unpack(data, dest, trusted)
		if got := describe(t, dest); (err == nil) != trusted || (got["/real/f"] != "") != trusted || !strings.HasPrefix(got["/real"], "drwxr-xr-x") {
			t.Errorf("trusted %v: got %v, leaving %q", trusted, err, got)
		}
	}
}

func BenchmarkSmallFiles(b *testing.B) {
	source := b.TempDir()
	for i := range 1000 {
		must(b, os.WriteFile(fmt.Sprint(source, "/", i), make([]byte, 2000), 0o644))
	}
	for b.Loop() {
		data, _ := pack(b, source, "copy")
		_, err := unpack(data, b.TempDir(), false)
		must(b, err)
	}
}
