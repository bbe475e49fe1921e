package harness

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

type span struct{ start, end int64 }

// FindInMemory returns those of the texts that are in a process's writable memory, which for a VMM includes its
// guest's.
func (h Host) FindInMemory(pid int, texts ...string) []string {
	h.t.Helper()
	var spans []span
	for line := range strings.Lines(h.read("/proc", strconv.Itoa(pid), "maps")) {
		var start, end uint64
		var access string
		_, err := fmt.Sscanf(line, "%x-%x %s", &start, &end, &access)
		Check(h.t, err)
		if strings.HasPrefix(access, "rw") && !strings.Contains(line, "anon_inode:") { // those are the kernel's
			spans = append(spans, span{int64(start), int64(end)})
		}
	}
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	Check(h.t, err)
	defer memory.Close()
	return h.find(memory, spans, texts)
}

// FindInJail returns those of the texts that are in a VMM's file with that name, such as "disk".
func (h Host) FindInJail(pid int, name string, texts ...string) []string {
	h.t.Helper()
	root := fmt.Sprintf("/proc/%d/root/", pid)
	paths := slices.Concat(glob(root+name), glob(root+"*/"+name))
	if len(paths) != 1 {
		h.t.Fatalf("the jail has the files %q, want one %s", paths, name)
	}
	return h.findInFile(paths[0], texts)
}

// FindInHome returns those of the texts that are in any file of the engine. That includes the free blocks of a pool on a loop device.
func (h Host) FindInHome(texts ...string) (found []string) {
	h.t.Helper()
	syscall.Sync()
	Check(h.t, filepath.WalkDir(h.home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			found = append(found, h.findInFile(path, texts)...)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}))
	slices.Sort(found)
	return slices.Compact(found)
}

func (h Host) findInFile(path string, texts []string) []string {
	h.t.Helper()
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) { // the engine has just removed it
		return nil
	}
	Check(h.t, err)
	defer file.Close()
	var spans []span
	for at := (span{}); ; spans = append(spans, at) {
		if at.start, err = file.Seek(at.end, unix.SEEK_DATA); errors.Is(err, unix.ENXIO) {
			return h.find(file, spans, texts)
		}
		Check(h.t, err)
		at.end, err = file.Seek(at.start, unix.SEEK_HOLE)
		Check(h.t, err)
	}
}

func (h Host) find(file *os.File, spans []span, texts []string) []string {
	h.t.Helper()
	const step, overlap = 1 << 20, 1 << 10
	buffer, found := make([]byte, step+overlap), map[string]bool{}
	for _, s := range spans {
		for at := s.start; at < s.end; at += step {
			size, err := file.ReadAt(buffer[:min(step+overlap, s.end-at)], at)
			if !errors.Is(err, unix.EIO) { // a live process may have unmapped it since
				Check(h.t, err)
			}
			for _, text := range texts {
				found[text] = found[text] || bytes.Contains(buffer[:size], []byte(text))
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return !found[text] })
}
