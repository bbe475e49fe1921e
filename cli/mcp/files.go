package mcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/lib/termtext"
)

func (s *server) addFileTools(protocol *sdk.Server) {
	add(s, protocol, tool{
		name: "read_file", title: "Read a file", effect: reads, quick: true,
		description: fmt.Sprintf("Read a file in a sandbox, up to %d bytes at a time. A result that was cut gives the offset to go on from. ", s.MaxOutput) +
			"What is not UTF-8 text comes in base64. To search a large file, run grep with run_command.",
	}, s.readFile)
	add(s, protocol, tool{
		name: "write_file", title: "Write a file", effect: replaces, quick: true,
		description: "Create a file in a sandbox, or replace all of one. Missing folders are created.",
		refine:      func(arguments properties) { arguments.oneOf("encoding", string(asText), string(asBase64)) },
	}, s.writeFile)
	add(s, protocol, tool{
		name: "list_files", title: "List a folder", effect: reads, quick: true,
		description: "List one folder of a sandbox in name order, with each entry's type and size. " +
			"To search a tree, run find with run_command.",
		refine: func(arguments properties) { arguments["offset"].Minimum = new(0.0) },
	}, s.listFiles)
}

type ofFile struct {
	inSandbox
	Path string `json:"path" jsonschema:"A path in the sandbox: absolute, or relative to its working folder."`
}

type readArguments struct {
	ofFile
	Offset int64 `json:"offset,omitempty" jsonschema:"The byte to start at. By default 0; a negative one counts from the end."`
}

func (s *server) readFile(ctx context.Context, api *client.Client, in readArguments) (page, error) {
	sandbox, err := s.sandboxes.find(in.Sandbox)
	if err != nil {
		return page{}, err
	}
	files := api.Files(sandbox)
	info, err := files.Stat(ctx, in.Path, true)
	if err != nil {
		return page{}, err
	}
	if info.Type != engine.FileRegular {
		return page{}, fmt.Errorf("%s is not a regular file: use list_files for a folder, and run_command for anything else", in.Path)
	}
	offset := in.Offset
	if offset < 0 {
		offset = max(0, info.Size+offset)
	}
	file, err := files.Open(ctx, in.Path)
	if err != nil {
		return page{}, err
	}
	defer file.Close()
	if _, err := io.CopyN(io.Discard, file, offset); err != nil && !errors.Is(err, io.EOF) {
		return page{}, fmt.Errorf("cannot reach offset %d, which `tail -c` in run_command may: %w", offset, err)
	}
	data, err := io.ReadAll(io.LimitReader(file, int64(s.MaxOutput)+1))
	if whole := withoutSplitStart(data); in.Offset < 0 && offset > 0 && len(data) <= s.MaxOutput && isText(whole) {
		data, offset = whole, offset+int64(len(data)-len(whole)) // counting from the end may land within a character
	}
	return newPage(data, offset, info.Size, s.MaxOutput), err
}

type writeArguments struct {
	ofFile
	Content    string   `json:"content" jsonschema:"All of the file."`
	Encoding   encoding `json:"encoding,omitempty" jsonschema:"How content is written. By default utf-8; use base64 for a binary file."`
	Executable bool     `json:"executable,omitempty" jsonschema:"Give the file mode 755. Otherwise an existing file keeps its mode."`
}

type written struct {
	Path string `json:"path"`
	Size int    `json:"size"`
}

func (s *server) writeFile(ctx context.Context, api *client.Client, in writeArguments) (written, error) {
	sandbox, err := s.sandboxes.find(in.Sandbox)
	if err != nil {
		return written{}, err
	}
	content := []byte(in.Content)
	if in.Encoding == asBase64 {
		if content, err = base64.StdEncoding.DecodeString(in.Content); err != nil {
			return written{}, fmt.Errorf("nothing was written, since content is not base64: %w", err)
		}
	}
	var mode fs.FileMode
	if in.Executable {
		mode = 0o755
	}
	info, err := api.Files(sandbox).Write(ctx, in.Path, bytes.NewReader(content), mode)
	return written{fmt.Sprintf("%.4096s", info.Path), len(content)}, err
}

type listArguments struct {
	inSandbox
	Path   string `json:"path,omitempty" jsonschema:"The folder. By default the sandbox's working folder."`
	Offset int    `json:"offset,omitempty" jsonschema:"How many entries to skip."`
}

type entry struct {
	Name       string `json:"name"`
	Type       string `json:"type" jsonschema:"file, directory, symlink or other."`
	Size       int64  `json:"size"`
	LinkTarget string `json:"link_target,omitempty"`
}

// entryOverhead is about what JSON adds to an entry's names.
const entryOverhead = 64

type listing struct {
	Entries    []entry `json:"entries"`
	Total      int     `json:"total"`
	NextOffset int     `json:"next_offset,omitempty" jsonschema:"Set if the list was cut: the offset to ask for next."`
}

func (l listing) String() string {
	lines := []string{fmt.Sprintf("%d entries", l.Total)}
	for _, e := range l.Entries {
		line := fmt.Sprintf("%s %d %s", e.Type, e.Size, e.Name)
		if e.LinkTarget != "" {
			line += " -> " + e.LinkTarget
		}
		lines = append(lines, termtext.Line(line))
	}
	if l.NextOffset > 0 {
		lines = append(lines, fmt.Sprintf("[cut: call again with offset %d for more]", l.NextOffset))
	}
	return strings.Join(lines, "\n")
}

func (s *server) listFiles(ctx context.Context, api *client.Client, in listArguments) (listing, error) {
	sandbox, err := s.sandboxes.find(in.Sandbox)
	if err != nil {
		return listing{}, err
	}
	return newListing(api.Files(sandbox).Entries(ctx, cmp.Or(in.Path, ".")), in.Offset, s.MaxOutput)
}

// newListing keeps what fits in limit bytes from offset on, and only counts the rest.
func newListing(files iter.Seq2[engine.FileInfo, error], offset, limit int) (listing, error) {
	list := listing{Entries: []entry{}}
	for file, err := range files {
		if err != nil {
			return listing{}, err
		}
		if list.Total++; list.Total <= offset || list.NextOffset > 0 {
			continue
		}
		next := entry{fmt.Sprintf("%.255s", file.Name), fmt.Sprintf("%.20s", file.Type), file.Size, fmt.Sprintf("%.4096s", file.LinkTarget)}
		if limit -= entryOverhead + len(next.Name) + len(next.LinkTarget); limit < 0 && len(list.Entries) > 0 {
			list.NextOffset = offset + len(list.Entries)
		} else {
			list.Entries = append(list.Entries, next)
		}
	}
	return list, nil
}
