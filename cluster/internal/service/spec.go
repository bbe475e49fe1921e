package service

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"example.com/space/cluster/internal/assets/entry"
	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/local"
	"example.com/space/cluster/internal/step"
	"example.com/space/cluster/internal/sudo"
	"example.com/space/engine"
)

// Spec is the unit that a home should have.
type Spec struct {
	Home     home.Home
	Mode     engine.Mode
	UID      int
	CacheDir string
	// Listeners has only the URLs.
	Listeners   home.Record
	Environment []string
	// Programs has the path of each by its name.
	Programs map[string]string
}

// NewSpec describes the unit of a home that is up, with this process's programs and network settings.
func NewSpec(files home.Home, user home.User, record home.Record) (Spec, error) {
	beside, err := local.FindPrograms()
	self, selfErr := os.Executable()
	cacheDir, cacheErr := user.CacheDir()
	if err := errors.Join(err, selfErr, cacheErr); err != nil {
		return Spec{}, err
	}
	spec := Spec{
		Home: files, Mode: record.Mode, UID: user.UID,
		Listeners: home.Record{APIURL: record.APIURL, DataPlaneURL: record.DataPlaneURL, E2BURL: record.E2BURL},
		Programs:  map[string]string{"space": self, "spaced": beside.Spaced, "space-guest": beside.Guest},
	}
	asUser := record.Mode == engine.ModeKind
	if asUser {
		spec.CacheDir, spec.Environment = cacheDir, []string{"SPACE_CACHE=" + cacheDir}
	}
	for _, name := range sudo.NetworkVariables {
		// The CA variables name files that the user may control, so root's unit does not get them.
		if value := os.Getenv(name); value != "" && (asUser || !strings.HasPrefix(name, "SSL_")) {
			spec.Environment = append(spec.Environment, name+"="+value)
		}
	}
	for _, path := range []string{files.Dir, spec.CacheDir} {
		if !utf8.ValidString(path) || strings.ContainsFunc(path, unicode.IsControl) {
			return Spec{}, fmt.Errorf("a systemd unit cannot refer to %q: "+
				"use a folder whose name is UTF-8 with no control characters", path)
		}
	}
	return spec, nil
}

func (s Spec) stamp() (string, error) {
	hashes := map[string]string{}
	for name, path := range s.Programs {
		hash, err := entry.HashFile(path)
		if err != nil {
			return "", err
		}
		hashes[name] = hash
	}
	s.Programs, s.Environment = hashes, nil // a stamp that anyone can read must not hash a proxy's password
	encoded, err := json.Marshal(s)
	return fmt.Sprintf("%x", sha256.Sum256(encoded)), err
}

// Current reports whether the installed unit is this one, but for its environment. It needs no privileges.
func (s Spec) Current() bool {
	installed, _ := os.ReadFile(stampFile(s.Home))
	wanted, err := s.stamp()
	return err == nil && string(installed) == wanted && local.Exists(unitFile(s.Home))
}

// Active reports whether the unit has started, and so will stop at shutdown. It waits for a start that is under way.
func Active(ctx context.Context, files home.Home) bool {
	var state string
	_ = step.Poll(ctx, time.Second, func() (bool, error) {
		out, _ := exec.CommandContext(ctx, "systemctl", "is-active", Name(files)).Output() // fails for any other state
		state = strings.TrimSpace(string(out))
		return state != "activating", nil
	})
	return state == "active"
}
