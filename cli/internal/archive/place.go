// Package archive decides where a copy of `space cp` lands, and unpacks what comes from a sandbox.
package archive

import (
	"fmt"
	"path"
	"strings"

	"example.com/space/engine/lib/tarfs"
)

// Kind is what is at a path.
type Kind int

// The kinds. A File is anything that is not a folder.
const (
	Missing Kind = iota
	File
	Folder
)

// End is the source or the destination of a copy: its path as it was typed, and what is there.
type End struct {
	Path string
	Kind Kind
}

// Contents is the name of what a folder holds, without the folder itself.
const Contents = tarfs.Contents

// RootName returns the name that an archive of path is rooted at: its last element, or Contents.
func RootName(source string) string {
	if name := path.Base(source); name != "/" && name != ".." {
		return name
	}
	return Contents
}

// Place returns the folder that a copy goes into and its name there, by the rules of `docker cp`.
func Place(source, dest End) (folder, name string, err error) {
	switch {
	case dest.Kind == Folder:
		return dest.Path, RootName(source.Path), nil
	case source.Kind == Folder && dest.Kind == File:
		return "", "", fmt.Errorf("cannot copy the folder %s onto the file %s: name a folder or a new path", source.Path, dest.Path)
	case source.Kind == File && NamesFolder(dest.Path):
		return "", "", fmt.Errorf("there is no folder %s: create it first, or name the file to write", dest.Path)
	}
	trimmed := strings.TrimRight(strings.TrimSuffix(strings.TrimRight(dest.Path, "/"), "/."), "/")
	if folder, name = path.Split(trimmed); folder == "" {
		folder = "."
	}
	return folder, name, nil
}

// NamesFolder reports whether a path is written so that only a folder, or a link to one, can be meant.
func NamesFolder(typed string) bool {
	return strings.HasSuffix(typed, "/") || RootName(typed) == Contents
}
