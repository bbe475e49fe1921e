package sshconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/space/engine/lib/durable"
	"example.com/space/engine/lib/textfile"
)

const (
	ownFile = "space.conf"
	include = "Include ~/.ssh/" + ownFile
)

// Folder is a user's ~/.ssh.
type Folder string

// Config is the path of the user's own configuration.
func (f Folder) Config() string { return filepath.Join(string(f), "config") }

// Included is the path of the file that Install writes.
func (f Folder) Included() string { return filepath.Join(string(f), ownFile) }

// Install writes text to a file of its own, and includes that in the first line of the user's, since in ssh the first value wins.
// An Include that the user has moved stays where it is.
func (f Folder) Install(text string) error {
	lines, err := f.lines()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return err
	}
	if err := replace(f.Included(), text); err != nil || slices.ContainsFunc(lines, isInclude) {
		return err
	}
	return replace(f.Config(), include+"\n"+strings.Join(lines, ""))
}

// Uninstall undoes Install.
func (f Folder) Uninstall() error {
	lines, err := f.lines()
	if err == nil && slices.ContainsFunc(lines, isInclude) {
		err = replace(f.Config(), strings.Join(slices.DeleteFunc(lines, isInclude), ""))
	}
	if err == nil {
		err = os.Remove(f.Included())
	}
	return unlessMissing(err)
}

// lines returns the user's configuration with each line's ending. It fails if the included file is the user's too.
func (f Folder) lines() ([]string, error) {
	included, err := readText(f.Included())
	if err != nil {
		return nil, err
	}
	if included != "" && !strings.Contains(included, signature) {
		return nil, fmt.Errorf("%s was not written by space, so it was left alone", f.Included())
	}
	config, err := readText(f.Config())
	return slices.Collect(strings.Lines(config)), err
}

// readText refuses what must not be replaced, like a link to /dev/null.

func readText(path string) (string, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file, so it was left alone", path)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return "", unlessMissing(err)
	}
	return textfile.DecodeAny(content), nil
}

func isInclude(line string) bool { return strings.TrimSpace(line) == include }

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// replace writes a file whole or not at all. It keeps the mode, and a link to a file among the user's dotfiles.
func replace(path, text string) error {
	mode := fs.FileMode(0o600)
	if _, err := os.Lstat(path); err == nil {
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	return durable.Replace(path, mode, func(file *os.File) error {
		_, err := file.WriteString(text)
		return errors.Join(err, file.Chmod(mode)) // regardless of the umask
	})
}
