// Package cluster gets an engine running on this host, and stops it. It serves the space command, and is not an API
// for other programs.
package cluster

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"

	"example.com/space/cluster/internal/assets"
	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/mode"
	"example.com/space/engine/client"
)

// ErrNotUp means that the home's engine was never brought up, or was taken down.
var ErrNotUp = errors.New("the engine is not running: start it with `space up`")

// Home is one installation, which may not exist yet.
type Home struct {
	files home.Home
	user  home.User
}

// AgentCacheDir is the folder in the cache for coding agents' packages.
func AgentCacheDir() (string, error) {
	dir, err := assets.DefaultDir()
	return filepath.Join(dir, "agents"), err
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
	// Another program may have taken a stopped engine's ports, and it must not receive the token.
	if errors.Is(err, home.ErrNoRecord) || err == nil && (record.APIURL == "" || record.StartedInBoot == "") {
		return client.Config{}, ErrNotUp
	}
	return record.Connection(), err
}

// E2BListener returns the URL at which the home's engine serves E2B's SDKs, and that of its API. Either may be empty.
func (h Home) E2BListener() (apiURL, e2bURL string) {
	record, err := h.files.Load()
	if err != nil || record.StartedInBoot == "" {
		return "", ""
	}
	return record.APIURL, record.E2BURL
}

// EngineLogs writes the last tail lines of the engine's log to w, or all of them if tail is negative. With follow it
// goes on until ctx ends.
func (h Home) EngineLogs(ctx context.Context, follow bool, tail int, w io.Writer) error {
	runner, record, err := h.installed()
	if err != nil {
		return err
	}
	if err = runner.Logs(ctx, record, follow, tail, w); errors.Is(err, fs.ErrNotExist) {
		return ErrNotUp
	}
	return err
}

// Component is the health of one part of an engine.
type Component = mode.Component

// Components returns the parts of the home's engine, whether or not its API answers.
func (h Home) Components(ctx context.Context) ([]Component, error) {
	runner, record, err := h.installed()
	if err != nil {
		return nil, err
	}
	return runner.Components(ctx, record)
}

func (h Home) installed() (mode.Mode, home.Record, error) {
	record, err := h.files.Load()
	if errors.Is(err, home.ErrNoRecord) {
		return nil, record, ErrNotUp
	} else if err != nil {
		return nil, record, err
	}
	runner, err := h.mode(record.Mode)
	return runner, record, err
}
