// Package cluster gets an engine running on this host, and stops it. It serves the space command, and is not an API
// for other programs.
package cluster

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/logtail"
	"example.com/space/cluster/internal/shell"
	"example.com/space/engine/client"
)

// ErrNotUp means that the home's engine was never brought up, or was taken down.
var ErrNotUp = errors.New("the engine is not running: start it with `space up`")

// Home is one installation, which may not exist yet.
type Home struct {
	files home.Home
	user  home.User
}

// DefaultHome is SPACE_HOME, or else $XDG_DATA_HOME/space. Under sudo it is the home of the user who ran sudo.
func DefaultHome() (Home, error) {
	user := home.CurrentUser()
	files, err := user.Home()
	return Home{files: files, user: user}, err
}

// Dir returns the home's folder.
func (h Home) Dir() string { return h.files.Dir }

// Connection says how to reach the home's engine. It does not check that the engine answers.
func (h Home) Connection() (client.Config, error) {
	record, err := h.files.Load()
	// The ports of a stopped engine may be another program's by now, which must not be sent the token.
	if errors.Is(err, home.ErrNoRecord) || err == nil && (record.APIURL == "" || record.StartedInBoot == "") {
		return client.Config{}, ErrNotUp
	}
	return record.Connection(), err
}

// EngineLogs writes the last tail lines of the engine's log to w, or all of them if tail is negative. With follow it
// goes on until ctx ends.
func (h Home) EngineLogs(ctx context.Context, follow bool, tail int, w io.Writer) error {
	err := logtail.Copy(ctx, w, h.files.EngineLog(), tail, follow)
	if errors.Is(err, fs.ErrNotExist) {
		return ErrNotUp
	}
	return err
}

// ShellQuote returns text as one word of a POSIX shell.
func ShellQuote(text string) string { return shell.Quote(text) }
