// Package firecracker finds Firecracker and its jailer on the host, or downloads their pinned release.
package firecracker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"

	"example.com/space/cluster/internal/assets/entry"
)

// DirEnv names a folder with the programs to use.
const DirEnv = "SPACE_FIRECRACKER_DIR"

const versionTimeout = 30 * time.Second

// Version is a major, a minor and a patch number.
type Version [3]int

var minimum = Version{1, 16, 1}

func (v Version) String() string { return fmt.Sprintf("%d.%d.%d", v[0], v[1], v[2]) }

// Programs is a Firecracker and the jailer of the same version.
type Programs struct {
	Firecracker, Jailer string
	Version             Version
}

// Find looks in the folder that DirEnv names, which must then be right, or else on PATH, where programs that are
// too old or cannot be confined are passed over.
func Find(ctx context.Context) (programs Programs, found bool, err error) {
	if dir := os.Getenv(DirEnv); dir != "" {
		if programs, err = inDir(ctx, dir); err != nil {
			return Programs{}, false, fmt.Errorf("%s: %w; put firecracker and jailer %v or later there, or unset it", DirEnv, err, minimum)
		}
		return programs, true, nil
	}
	programs, err = check(ctx, "firecracker", "jailer")
	return programs, err == nil && canBeConfined(ctx, programs.Firecracker), ctx.Err()
}

func inDir(ctx context.Context, dir string) (Programs, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Programs{}, err
	}
	files, err := os.ReadDir(dir)
	if err != nil {
		return Programs{}, err
	}
	paths := map[string]string{"firecracker": filepath.Join(dir, "firecracker"), "jailer": filepath.Join(dir, "jailer")}
	for _, file := range files {
		if program := programName(file.Name()); program != "" {
			if _, err := os.Stat(paths[program]); err != nil {
				paths[program] = filepath.Join(dir, file.Name())
			}
		}
	}
	return check(ctx, paths["firecracker"], paths["jailer"])
}

var releasedName = regexp.MustCompile(`^(firecracker|jailer)-v[\d.]+-` + machine + `$`)

// programName returns which program a file of a release is, or "".
func programName(file string) string {
	if match := releasedName.FindStringSubmatch(file); match != nil {
		return match[1]
	}
	return ""
}

func check(ctx context.Context, firecracker, jailer string) (Programs, error) {
	firecracker, version, err := inspect(ctx, firecracker)
	if err != nil {
		return Programs{}, err
	}
	if slices.Compare(version[:], minimum[:]) < 0 {
		return Programs{}, fmt.Errorf("%s is version %v, which is too old", firecracker, version)
	}
	jailer, jailerVersion, err := inspect(ctx, jailer)
	if err != nil {
		return Programs{}, err
	}
	if jailerVersion != version {
		return Programs{}, fmt.Errorf("%s is version %v, but its jailer is %v", firecracker, version, jailerVersion)
	}
	return Programs{Firecracker: firecracker, Jailer: jailer, Version: version}, nil
}

var versionLine = regexp.MustCompile(`(?m)^(?:Firecracker|Jailer) v(\d{1,6})\.(\d{1,6})\.(\d{1,6})`)

func inspect(ctx context.Context, program string) (path string, version Version, err error) {
	if path, err = exec.LookPath(program); err != nil {
		return "", Version{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	out, err := exec.CommandContext(ctx, path, "--version").CombinedOutput()
	if err != nil {
		return "", Version{}, fmt.Errorf("`%s --version` failed (%w): %.200q", path, err, out)
	}
	match := versionLine.FindSubmatch(out)
	if match == nil {
		return "", Version{}, fmt.Errorf("`%s --version` printed no version: %.200q", path, out)
	}
	for i := range version {
		version[i], _ = strconv.Atoi(string(match[i+1])) // the pattern admits only short numbers
	}
	return path, version, nil
}

// Digest identifies the programs by their content.
func (p Programs) Digest() (string, error) {
	firecracker, err := entry.HashFile(p.Firecracker)
	jailer, jailerErr := entry.HashFile(p.Jailer)
	return firecracker + jailer, errors.Join(err, jailerErr)
}

// CopyTo writes firecracker, jailer and version into dir.
func (p Programs) CopyTo(dir string) error {
	return errors.Join(
		entry.CopyProgram(p.Firecracker, filepath.Join(dir, "firecracker")),
		entry.CopyProgram(p.Jailer, filepath.Join(dir, "jailer")),
		writeVersion(dir, p.Version),
	)
}

func writeVersion(dir string, version Version) error {
	return os.WriteFile(filepath.Join(dir, "version"), []byte(version.String()+"\n"), 0o644)
}
