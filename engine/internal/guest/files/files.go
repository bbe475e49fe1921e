// Package files serves the sandbox's files. It acts with the agent's access, and gives what it creates to a user.
package files

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"example.com/space/engine"
	"example.com/space/engine/internal/guest/account"
	"example.com/space/engine/internal/guest/ext4"
	"example.com/space/engine/internal/guestapi"
)

// Target is a path, and the user on whose behalf it is used. Classify gives the errors of its methods their codes.
type Target struct {
	path string
	// contents is set for a path that ends in "/.", and folder also for one that ends in "/".
	contents, folder bool
	workdir          string
	accounts         account.Database
	owner            account.Account
	// claim is set if the caller named the user, who then also gets the files that are replaced.
	claim    bool
	fromHome bool
	journal  string
}

// Resolve applies the defaults.
func Resolve(target guestapi.FileTarget, accounts account.Database, defaults account.Defaults) (Target, error) {
	owner, err := accounts.Lookup(cmp.Or(target.User, defaults.User))
	if err != nil {
		return Target{}, err
	}
	t := Target{workdir: defaults.Workdir, accounts: accounts, owner: owner, claim: target.User != "", journal: target.Journal}
	if t.fromHome = target.FromHome; t.fromHome {
		t.workdir = owner.Home
	} else if t.workdir == "" {
		if info, err := os.Stat(owner.Home); err == nil && info.IsDir() {
			t.workdir = owner.Home
		}
	}
	t.contents = target.Path == "." || strings.HasSuffix(target.Path, "/.")
	t.folder = t.contents || strings.HasSuffix(target.Path, "/")
	t.path, err = t.absolute(target.Path)
	return t, err
}

func (t Target) absolute(path string) (string, error) {
	if path == "" || strings.ContainsRune(path, 0) {
		return "", engine.Errorf(engine.CodeInvalidRequest, "%.80q is not a path: give one, or . for the working directory", path)
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path), nil
	}
	if t.fromHome && (path == "~" || strings.HasPrefix(path, "~/")) {
		path = path[1:]
	}
	return filepath.Join("/", t.workdir, path), nil
}

// Stat describes the file.
func (t Target) Stat(follow bool) (engine.FileInfo, error) {
	return describe(t.path, follow || t.folder, t.accounts.Names())
}

// List describes up to limit of the folder's entries after afterName.
func (t Target) List(afterName string, limit int) ([]engine.FileInfo, error) {
	folder, err := os.OpenFile(t.path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	all, err := folder.Readdirnames(0)
	if err != nil {
		return nil, err
	}
	// Paging goes by the names that the caller sees, which JSON makes valid UTF-8.
	type name struct{ real, shown string }
	var names []name
	for _, real := range all {
		if shown := string([]rune(real)); shown > afterName {
			names = append(names, name{real, shown})
		}
	}
	slices.SortFunc(names, func(a, b name) int { return strings.Compare(a.shown, b.shown) })
	names = slices.CompactFunc(names, func(a, b name) bool { return a.shown == b.shown })

	var entries []engine.FileInfo
	owners := t.accounts.Names()
	for i := 0; i < len(names) && len(entries) < limit; i++ {
		entry, err := describe(filepath.Join(t.path, names[i].real), false, owners)
		if err == nil {
			entries = append(entries, entry)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return entries, nil
}

// MakeDir makes the folder and its parents.
func (t Target) MakeDir() (engine.FileInfo, error) {
	if _, err := t.makeFolders(t.path); err != nil {
		return engine.FileInfo{}, err
	}
	return t.Stat(true)
}

// makeFolders reports whether it made the last one.
func (t Target) makeFolders(path string) (made bool, err error) {
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() {
		return false, engine.Errorf(engine.CodeConflict, "%s is in the way of a folder: remove it, or choose another path", path)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	if _, err := t.makeFolders(filepath.Dir(path)); err != nil {
		return false, err
	}
	if err := os.Mkdir(path, 0o755); err != nil {
		if info, statErr := os.Stat(path); statErr == nil && info.IsDir() {
			return false, nil // another call was quicker
		}
		return false, err
	}
	return true, errors.Join(t.give(path), t.noteFolder(path))
}

func (t Target) noteFolder(made string) error {
	if t.journal == "" {
		return nil
	}
	for dir := filepath.Dir(t.journal); isGone(unix.Access(dir, unix.F_OK)); dir = filepath.Dir(dir) {
		made += "\n" + dir
	}
	if err := os.MkdirAll(filepath.Dir(t.journal), 0o755); err != nil {
		return err
	}
	journal, err := os.OpenFile(t.journal, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	_, err = journal.WriteString(made + "\n")
	return errors.Join(err, journal.Close())
}

func (t Target) give(path string) error { return os.Lchown(path, int(t.owner.UID), int(t.owner.GID)) }

// Remove removes the file or folder. A link is removed, never followed.
func (t Target) Remove(recursive bool) error {
	if t.path == "/" {
		return engine.Errorf(engine.CodeInvalidRequest, "the root folder cannot be removed: to delete the sandbox, run `space rm`")
	}
	err := os.Remove(t.path)
	switch {
	case !errors.Is(err, syscall.ENOTEMPTY):
		return err
	case recursive:
		return os.RemoveAll(t.path)
	default:
		return engine.Errorf(engine.CodeConflict, "the folder %s is not empty: remove it recursively", t.path)
	}
}

// Move renames the file or folder, replacing a file at the new path.
func (t Target) Move(to string) error {
	destination, err := t.absolute(to)
	if err != nil {
		return err
	}
	if _, err := os.Lstat(t.path); err != nil {
		return err
	}
	if strings.HasPrefix(destination, strings.TrimSuffix(t.path, "/")+"/") {
		return engine.Errorf(engine.CodeInvalidRequest, "%s cannot be moved into itself", t.path)
	}
	if _, err := t.makeFolders(filepath.Dir(destination)); err != nil {
		return err
	}
	err = os.Rename(t.path, destination)
	if errors.Is(err, syscall.EXDEV) {
		return engine.Errorf(engine.CodeInvalidRequest,
			"%s and %s are on different filesystems: run mv in the sandbox", t.path, destination)
	}
	return err
}

// Open opens a regular file for reading.
func (t Target) Open() (*os.File, error) { return openRegular(t.path) }

// openRegular looks before it opens, since opening a device or a FIFO has effects.
func openRegular(path string) (*os.File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if err := requireRegular(path, info); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
}

func requireRegular(path string, info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return engine.Errorf(engine.CodeInvalidRequest, "%s is a folder: name a file in it, or copy it as an archive", path)
	case !info.Mode().IsRegular():
		return engine.Errorf(engine.CodeInvalidRequest, "%s is not a regular file: use it from a command in the sandbox", path)
	}
	return nil
}

// Sync writes out the folder's whole filesystem.
func (t Target) Sync() error { return ext4.Sync(t.path) }
