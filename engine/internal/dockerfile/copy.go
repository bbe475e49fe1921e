package dockerfile

import (
	_ "crypto/sha256" // the algorithms of --checksum
	_ "crypto/sha512"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/opencontainers/go-digest"

	"example.com/space/engine/internal/tree"
)

var (
	gitSource = regexp.MustCompile(`^(git|ssh)://|^[\w-]+@[\w.-]+:|^https?://[^?#]*\.git([?#]|$)`)
	validMode = regexp.MustCompile(`^0*[0-7]{1,4}$|^([ugoa]*([-+=][rwxXstugo]*)+(,|$))+$`)
)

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
	return s.copies(command.SourcesAndDest, options, s.stageOf(command.From))
}

func (s *scope) add(command *instructions.AddCommand) ([]Copy, error) {
	if err := errors.Join(command.Expand(s.expand), command.ExpandRaw(s.expandHeredoc)); err != nil {
		return nil, err
	}
	options := tree.Copy{
		Owner: command.Chown, Mode: command.Chmod, Excludes: command.ExcludePatterns,
		Extract: command.Unpack == nil || *command.Unpack,
	}
	parts, err := s.copies(command.SourcesAndDest, options, NoStage)
	if err != nil {
		return nil, err
	}
	if command.KeepGitDir != nil {
		return nil, errors.New("--keep-git-dir is not supported: use RUN git clone")
	}
	for i, part := range parts {
		if part.Download != nil {
			parts[i].Extract = command.Unpack != nil && *command.Unpack
		}
	}
	if command.Checksum == "" || command.Checksum == unknown || len(command.SourcePaths) == 1 && command.SourcePaths[0] == unknown {
		return parts, nil
	}
	if len(parts) != 1 || parts[0].Download == nil {
		return nil, errors.New("--checksum needs exactly one source, which is an http or https URL")
	}
	if _, err := digest.Parse(command.Checksum); err != nil {
		return nil, fmt.Errorf("--checksum=%s: %w; write it as sha256:<64 hex digits>", command.Checksum, err)
	}
	parts[0].Download.Checksum = command.Checksum
	return parts, nil
}

func (s *scope) stageOf(from string) StageIndex {
	if index, found := s.stage.reads[from]; found {
		return index
	}
	return NoStage
}

// copies splits an instruction by where its sources are, keeping their order.
func (s *scope) copies(paths instructions.SourcesAndDest, options tree.Copy, from StageIndex) ([]Copy, error) {
	if options.Mode != "" && options.Mode != unknown && !validMode.MatchString(options.Mode) {
		return nil, fmt.Errorf("--chmod=%s is not a mode: write it like 755 or u+x", options.Mode)
	}
	options.Dest = s.destination(paths.DestPath)
	var parts []Copy
	for _, source := range paths.SourcePaths {
		if gitSource.MatchString(source) {
			return nil, fmt.Errorf("the git repository %s is not supported as a source: use RUN git clone", source)
		}
		if isURL(source) {
			address, err := url.Parse(source)
			if err != nil {
				return nil, err
			}
			parts = append(parts, Copy{Copy: options, From: NoStage, Download: &Download{URL: source, Name: fileName(address.Path)}})
			continue
		}
		source, err := confined(source, from)
		if err != nil {
			return nil, err
		}
		if len(parts) == 0 || parts[len(parts)-1].Download != nil {
			parts = append(parts, Copy{Copy: options, From: from})
		}
		last := &parts[len(parts)-1]
		last.Sources = append(last.Sources, source)
	}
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

// confined refuses a source above the context. In a stage, as on any root, ".." at the top leads nowhere.
func confined(source string, from StageIndex) (string, error) {
	switch clean := path.Clean(source); {
	case source == "":
		return ".", nil
	case clean != ".." && !strings.HasPrefix(clean, "../"):
		return source, nil
	case from == NoStage:
		return "", fmt.Errorf("%s is outside the context: build from a folder that holds it", source)
	default:
		return path.Join("/", source), nil
	}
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
