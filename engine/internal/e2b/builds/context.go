package builds

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"example.com/space/engine/internal/tree/compressed"
)

// archives opens what was uploaded under a hash: a tar of the matches of a COPY's source, named from the client's folder.
type archives func(hash string) (io.ReadCloser, error)

// placement moves the files of one COPY into the native build's context.
type placement struct {
	step stepName
	hash string
	// from is the file or folder in the archive, and to its path in the context.
	from, to string
}

// rootOf returns the part of a source before its first wildcard. As on E2B, the matches keep their paths below that.
func rootOf(source string) string {
	var root []byte
	for i, folder := 0, 0; i < len(source); i++ {
		switch char := source[i]; {
		case char == '\\' && i+1 < len(source):
			i++
		case char == '/':
			folder = len(root)
		case strings.IndexByte("*?[{", char) >= 0:
			return path.Clean(string(root[:folder]))
		}
		root = append(root, source[i])
	}
	return path.Clean(string(root))
}

func (open archives) each(hash string, visit func(*tar.Header, io.Reader) (more bool, err error)) error {
	stored, err := open(hash)
	if err != nil {
		return err
	}
	defer stored.Close()
	plain, err := compressed.Decompress(stored)
	if err != nil {
		return unreadable(err)
	}
	defer plain.Close()
	for entries := tar.NewReader(plain); ; {
		header, err := entries.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return unreadable(err)
		case header.Typeflag == tar.TypeXGlobalHeader:
			continue
		}
		if more, err := visit(header, entries); err != nil || !more {
			return err
		}
	}
}

func unreadable(err error) error {
	return invalid("its uploaded files are not a whole tar archive (%s): upload them again, with the COPY's option to force that", err)
}

// isLink reports whether an archive is of one symbolic link.
func (open archives) isLink(hash, name string) (link bool, err error) {
	err = open.each(hash, func(header *tar.Header, _ io.Reader) (bool, error) {
		link = header.Typeflag == tar.TypeSymlink && path.Clean(header.Name) == name
		return false, nil
	})
	return link, err
}

// writeContext joins the archives into one. Nothing is unpacked here, and the worker checks each entry again.
func (open archives) writeContext(w io.Writer, placements []placement) error {
	buffered := bufio.NewWriterSize(w, 256<<10)
	out := tar.NewWriter(buffered)
	for _, p := range placements {
		if err := open.place(out, p); err != nil {
			return &stepError{p.step, err}
		}
	}
	return errors.Join(out.Close(), buffered.Flush())
}

func (open archives) place(out *tar.Writer, p placement) error {
	// Patterns that overlap make a client pack a file twice.
	seen := map[string]bool{}
	err := open.each(p.hash, func(header *tar.Header, body io.Reader) (bool, error) {
		moved := tar.Header{Typeflag: header.Typeflag, Mode: header.Mode, ModTime: header.ModTime, Size: header.Size,
			Linkname: header.Linkname}
		var err error
		if moved.Name, err = p.move(header.Name); err != nil || seen[moved.Name] {
			return true, err
		}
		seen[moved.Name] = true
		if header.Typeflag == tar.TypeLink {
			if moved.Linkname, err = p.move(header.Linkname); err != nil {
				return false, err
			}
		}
		if err = out.WriteHeader(&moved); err == nil {
			_, err = io.Copy(out, body)
		}
		if err != nil {
			return false, fmt.Errorf("pass on %.200q: %w", header.Name, err)
		}
		return true, nil
	})
	if err == nil && len(seen) == 0 {
		return invalid("no file matches its source")
	}
	return err
}

func (p placement) move(name string) (string, error) {
	clean := path.Clean(name)
	below, inside := strings.CutPrefix(clean+"/", p.from+"/")
	if !fs.ValidPath(clean) || !inside && p.from != "." {
		return "", invalid("its uploaded files include %.200q, which is not a UTF-8 path within %.200q", name, p.from)
	}
	return path.Join(p.to, below), nil
}
