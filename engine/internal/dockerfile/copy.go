package dockerfile

import (
	_ "crypto/sha256" // the algorithms of --checksum
	_ "crypto/sha512"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/opencontainers/go-digest"

	"example.com/space/engine"
	"example.com/space/engine/internal/tree"
)

var validMode = regexp.MustCompile(`^0*[0-7]{1,4}$|^([ugoa]*([-+=][rwxXstugo]*)+(,|$))+$`)

func isURL(source string) bool {
	return strings.HasPrefix(source, "http://") || strings.HasPrefix(source, "https://")
}

// --link only changes how Docker caches and stacks layers, so COPY and ADD have nothing to do for it.

func (s *scope) copy(command *instructions.CopyCommand) ([]Copy, error) {
	if err := errors.Join(command.Expand(s.expand), command.ExpandRaw(s.expandHeredoc)); err != nil {
		return nil, err
	}
	for _, source := range command.SourcePaths {
		if isURL(source) {
			return nil, errors.New("COPY cannot read a URL: use ADD")
		}
	}
	options := tree.Copy{Owner: command.Chown, Mode: command.Chmod, Parents: command.Parents, Excludes: command.ExcludePatterns}
	part := Copy{Copy: options}
	part.From, part.Context = s.sourceOf(command.From)
	return s.copies(command.SourcesAndDest, part, func(string) (*Copy, error) { return nil, nil })
}

func (s *scope) add(command *instructions.AddCommand, line int) ([]Copy, error) {
	if err := errors.Join(command.Expand(s.expand), command.ExpandRaw(s.expandHeredoc)); err != nil {
		return nil, err
	}
	options := tree.Copy{
		Owner: command.Chown, Mode: command.Chmod, Excludes: command.ExcludePatterns,
		Extract: command.Unpack == nil || *command.Unpack,
	}
	remotes := 0
	parts, err := s.copies(command.SourcesAndDest, Copy{Copy: options, From: NoStage}, func(source string) (part *Copy, err error) {
		if part, err = s.gitSource(source, command, line); part == nil && err == nil && isURL(source) {
			part, err = urlSource(source, command)
		}
		if part != nil {
			remotes++
		}
		return part, err
	})
	if err == nil && command.Checksum != "" && !slices.Contains(command.SourcePaths, unknown) && (remotes != 1 || len(parts) != 1) {
		err = errors.New("--checksum needs exactly one source, which is a URL or a git repository")
	}
	return parts, err
}

func urlSource(source string, command *instructions.AddCommand) (*Copy, error) {
	address, err := url.Parse(source)
	if err != nil {
		return nil, err
	}
	if _, err := digest.Parse(command.Checksum); err != nil && command.Checksum != "" && command.Checksum != unknown {
		return nil, fmt.Errorf("--checksum=%s: %w; write it as sha256:<64 hex digits>", command.Checksum, err)
	}
	return &Copy{
		Copy: tree.Copy{Extract: valueOf(command.Unpack)}, From: NoStage,
		Download: &Download{URL: source, Name: fileName(address.Path), Checksum: command.Checksum},
	}, nil
}

// sourceOf returns the stage or else the context that a from flag names.
func (s *scope) sourceOf(from string) (StageIndex, engine.ContextName) {
	if stage, found := s.stage.reads[from]; found {
		return s.planner.indexOf(stage), engine.MainContext
	}
	name, _ := s.file.namedContext(from)
	return NoStage, name
}

// copies splits an instruction by where its sources are, keeping their order. Those for which remote returns nil are in
// the stage or the context of local.
func (s *scope) copies(paths instructions.SourcesAndDest, local Copy, remote func(source string) (*Copy, error)) ([]Copy, error) {
	if local.Mode != "" && local.Mode != unknown && !validMode.MatchString(local.Mode) {
		return nil, fmt.Errorf("--chmod=%s is not a mode: write it like 755 or u+x", local.Mode)
	}
	local.Dest = s.destination(paths.DestPath)
	var parts []Copy
	afterLocal := false
	for _, source := range paths.SourcePaths {
		part, err := remote(source)
		switch {
		case err != nil:
			return nil, err
		case part != nil:
			part.Dest, part.Owner, part.Mode, part.Excludes = local.Dest, local.Owner, local.Mode, local.Excludes
			parts = append(parts, *part)
		case !afterLocal:
			parts = append(parts, local)
		}
		if afterLocal = part == nil; afterLocal {
			last := &parts[len(parts)-1]
			last.Sources = append(last.Sources, confined(source))
		}
	}
	options := local.Copy
	options.Parents, options.Extract = false, false
	for _, heredoc := range paths.SourceContents {
		parts = append(parts, Copy{Copy: options, From: NoStage, Inline: &InlineFile{Name: fileName(heredoc.Path), Content: heredoc.Data}})
	}
	return parts, nil
}

// destination is absolute, and keeps the final slash that makes it a folder.
func (s *scope) destination(dest string) string {
	absolute := s.absolute(dest)
	if absolute != "/" && (strings.HasSuffix(dest, "/") || path.Base(dest) == ".") {
		return absolute + "/"
	}
	return absolute
}

// confined keeps a source in its stage or context, where as on any root, ".." at the top leads nowhere.
func confined(source string) string {
	if clean := path.Clean(source); source == "" || clean == ".." || strings.HasPrefix(clean, "../") {
		return contextPath(source)
	}
	return source
}

// contextPath is a source as a clean relative path. One that is not known yet could be anything.
func contextPath(source string) string {
	if strings.Contains(source, unknown) {
		return "."
	}
	return path.Clean("." + path.Join("/", source))
}

// fileName is the last part of a path, if that can name a file.
func fileName(name string) string {
	if base := path.Base(path.Join("/", name)); base != "/" {
		return base
	}
	return "__unnamed__"
}
