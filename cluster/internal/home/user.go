package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
)

// User is the owner of an installation. Under sudo that is the user who ran sudo, not root.
type User struct {
	UID, GID int
	Dir      string // the user's own home folder; empty if unknown
}

// CurrentUser returns the user behind this process.
func CurrentUser() User {
	uid, uidErr := strconv.Atoi(os.Getenv("SUDO_UID"))
	gid, gidErr := strconv.Atoi(os.Getenv("SUDO_GID"))
	if os.Geteuid() == 0 && uidErr == nil && gidErr == nil && uid > 0 {
		return User{UID: uid, GID: gid, Dir: homeFolder(uid, os.Getenv("SUDO_HOME"))}
	}
	self := User{UID: os.Geteuid(), GID: os.Getegid(), Dir: os.Getenv("HOME")}
	if self.Dir == "" {
		self.Dir = homeFolder(self.UID, "")
	}
	return self
}

func homeFolder(uid int, fallback string) string {
	if account, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		return account.HomeDir
	}
	return fallback
}

// Home is SPACE_HOME, or else space in the user's data folder.
func (u User) Home() (Home, error) {
	dir, err := u.folder("SPACE_HOME", "XDG_DATA_HOME", ".local/share")
	return Home{Dir: dir}, err
}

// CacheDir is SPACE_CACHE, or else space in the user's cache folder.
func (u User) CacheDir() (string, error) { return u.folder("SPACE_CACHE", "XDG_CACHE_HOME", ".cache") }

func (u User) folder(variable, xdgVariable, xdgDefault string) (string, error) {
	dir, base := os.Getenv(variable), os.Getenv(xdgVariable)
	switch {
	case dir != "":
	case filepath.IsAbs(base): // XDG says to ignore a relative path
		dir = filepath.Join(base, "space")
	case u.Dir != "":
		dir = filepath.Join(u.Dir, xdgDefault, "space")
	default:
		return "", fmt.Errorf("this user has no home folder: set %s", variable)
	}
	absolute, err := filepath.Abs(dir)
	if err == nil {
		absolute, err = resolve(absolute)
	}
	if err != nil {
		return "", fmt.Errorf("cannot use %s: %w: set %s to a folder", dir, err, variable)
	}
	return absolute, nil
}

// resolve follows the links in the part of path that exists.
func resolve(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return resolved, err
	}
	parent, err := resolve(filepath.Dir(path))
	return filepath.Join(parent, filepath.Base(path)), err
}

// mkdirAll gives the folders that it makes to the user.
func (u User) mkdirAll(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := u.mkdirAll(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return u.own(dir)
}

func (u User) own(path string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return os.Lchown(path, u.UID, u.GID)
}
