package kindrig

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

const cgroupRoot = "/sys/fs/cgroup"

// session names the resources that one run of the rig has outside its namespaces.
type session struct {
	// State is in the cache, so that it can hold links to the node image. Temp is the command's TMPDIR.
	State, Temp string
	Cgroups     []string
	Door        string
}

func newSession(cache string) (session, error) {
	name := "kindrig-" + strings.ToLower(rand.Text()[:6])
	membership, err := os.ReadFile("/proc/self/cgroup")
	return session{
		State:   filepath.Join(cache, "runs", name),
		Temp:    filepath.Join(os.TempDir(), name),
		Cgroups: cgroupsFor(string(membership), name),
	}, err
}

// cgroupsFor places a cgroup in each hierarchy, as near to the caller's as it can be.
func cgroupsFor(membership, name string) (dirs []string) {
	unified := strings.HasPrefix(membership, "0::")
	for line := range strings.Lines(membership) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		controllers, own, _ := strings.Cut(line, ":")
		switch {
		case unified:
			// A cgroup with processes cannot pass controllers on to its children.
			return []string{filepath.Join(cgroupRoot, filepath.Dir(own), name)}
		case controllers == "":
			controllers = "unified"
		}
		hierarchy := filepath.Join(cgroupRoot, strings.TrimPrefix(controllers, "name="))
		if _, err := os.Stat(hierarchy); err == nil {
			dirs = append(dirs, filepath.Join(hierarchy, own, name))
		}
	}
	return dirs
}

func (s session) create() error {
	err := errors.Join(os.MkdirAll(filepath.Join(s.State, "docker"), 0o755), os.Mkdir(s.Temp, 0o755))
	for _, dir := range s.Cgroups {
		err = errors.Join(err, os.Mkdir(dir, 0o755), inherit(dir, "cpuset.cpus"), inherit(dir, "cpuset.mems"))
	}
	return err
}

// inherit copies a setting that a new cgroup of version 1 lacks.
func inherit(cgroup, file string) error {
	value, err := os.ReadFile(filepath.Join(filepath.Dir(cgroup), file))
	if err == nil {
		err = os.WriteFile(filepath.Join(cgroup, file), value, 0o644)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil // another controller's hierarchy
	}
	return err
}

// joinCgroups is a script that moves its shell into the session's cgroups.
func (s session) joinCgroups() string {
	return fmt.Sprintf(`for cgroup in %s; do
	[ ! -d "$cgroup/init" ] || cgroup=$cgroup/init
	echo $$ >"$cgroup/cgroup.procs"
done
`, shellescape.QuoteCommand(s.Cgroups))
}

func (s session) writeDoor(pid int) error {
	if s.Door == "" {
		return nil
	}
	text := fmt.Sprintf(`#!/bin/sh -e
until [ -e %[1]s ]; do test -d /proc/%[2]d; sleep 0.2; done
%[3]sexec nsenter --target %[2]d --net --mount --pid --cgroup --uts --ipc bash -c '. "$0"; cd "$1"; shift; exec "$@"' %[1]s "$PWD" "$@"
`, shellescape.Quote(filepath.Join(s.State, "env")), pid, s.joinCgroups())
	return os.WriteFile(s.Door, []byte(text), 0o700)
}
