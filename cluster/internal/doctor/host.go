package doctor

import (
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// SystemPath holds root's programs, which an ordinary user's PATH often lacks.
const SystemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Host is all that the checks know of a machine.
type Host struct {
	Root         fs.FS // its files, from /
	Architecture string
	IsRoot       bool
	Getenv       func(string) string
	// ProbeKVM makes and discards an empty VM.
	ProbeKVM func() error

	Home, Cache Volume
	Reflinks    bool // the home's filesystem can hold the pool as it is

	InNodes     bool // the engine is to run in Kind's nodes, with the tools of its own image
	CacheFilled bool // nothing has to be bootstrapped
	Installed   bool // the home has had an engine, which must start on a full disk too, since only it can free the pool
	QEMUCached  bool
	// Firecracker describes the installed programs, and is empty if they have to be downloaded.
	Firecracker    string
	FirecrackerErr error
}

// Volume is a folder, which may not exist yet, and its filesystem.
type Volume struct {
	Dir           string
	FreeBytes     uint64
	NoExec        bool
	NoSparseFiles bool
	Err           error
}

func rooted(name string) string { return strings.TrimPrefix(path.Clean(name), "/") }

// read returns "" for a file that cannot be read.
func (h Host) read(name string) string {
	data, _ := fs.ReadFile(h.Root, rooted(name))
	return strings.TrimSpace(string(data))
}

func (h Host) exists(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, err := fs.Stat(h.Root, rooted(name))
		return err == nil
	})
}

func (h Host) onWSL() bool {
	return strings.Contains(strings.ToLower(h.read("/proc/sys/kernel/osrelease")), "microsoft")
}

// program returns the path of the first of these that is installed, or "".
func (h Host) program(names ...string) string {
	for _, name := range names {
		for _, dir := range filepath.SplitList(h.Getenv("PATH") + ":" + SystemPath) {
			file := path.Join(dir, name)
			if info, err := fs.Stat(h.Root, rooted(file)); path.IsAbs(file) && err == nil && info.Mode().IsRegular() &&
				info.Mode()&0o111 != 0 {
				return file
			}
		}
	}
	return ""
}

// field returns the words after the first line that starts with key and separator, as in /proc/meminfo.
func field(text, key, separator string) []string {
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(line, separator); ok && strings.TrimSpace(name) == key {
			return strings.Fields(value)
		}
	}
	return nil
}

func firstNumber(words []string) (uint64, bool) {
	if len(words) == 0 {
		return 0, false
	}
	number, err := strconv.ParseUint(words[0], 10, 64)
	return number, err == nil
}
