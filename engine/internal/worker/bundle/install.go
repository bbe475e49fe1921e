package bundle

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/lib/durable"
)

// Source is a runtime folder, as `space up` lays it out, and the choice of VMM in it.
type Source struct {
	Dir      string
	VMM      engine.VMMName
	Emulated bool
}

// The entries of a Source's folder.
const (
	sourceKernelDir = "kernel"
	sourceAgent     = "space-guest"
)

// Install copies the source into the folder as a bundle, unless an identical bundle is there already.
func (s Dir) Install(source Source) (*Bundle, error) {
	sum, err := source.sum(sourceKernelDir, sourceAgent, string(source.VMM))
	id := ID(sum)
	if err == nil {
		err = durable.BuildDir(filepath.Join(string(s), string(id)), source.copyTo)
	}
	if err != nil {
		return nil, fmt.Errorf("install the runtime from %s: %w", source.Dir, err)
	}
	return s.Load(id)
}

// sum digests those files and folders of the source.
func (s Source) sum(tops ...string) (string, error) {
	sum := sha256.New()
	fmt.Fprintln(sum, s.VMM, s.Emulated)
	files := os.DirFS(s.Dir)
	for _, top := range tops {
		err := fs.WalkDir(files, top, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			file, err := files.Open(name)
			if err != nil {
				return err
			}
			defer file.Close()
			size, err := io.Copy(sum, file)
			fmt.Fprintln(sum, name, size)
			return err
		})
		if err != nil {
			return "", err
		}
	}
	return hex.EncodeToString(sum.Sum(nil)[:10]), nil
}

func (s Source) copyTo(dir string) error {
	kernelDir, vmmDir := filepath.Join(s.Dir, sourceKernelDir), filepath.Join(s.Dir, string(s.VMM))
	release, releaseErr := os.ReadFile(filepath.Join(kernelDir, "release"))
	version, versionErr := os.ReadFile(filepath.Join(vmmDir, "version"))
	runtime := engine.Runtime{
		VMM: s.VMM, VMMVersion: strings.TrimSpace(string(version)), Emulated: s.Emulated, Kernel: strings.TrimSpace(string(release)),
	}
	kernelSum, sumErr := s.sum(sourceKernelDir)
	err := errors.Join(releaseErr, versionErr, sumErr,
		os.CopyFS(filepath.Join(dir, string(s.VMM)), os.DirFS(vmmDir)),
		copyFile(filepath.Join(kernelDir, kernelFile), filepath.Join(dir, kernelFile)),
		copyFile(filepath.Join(kernelDir, modulesFile), filepath.Join(dir, modulesFile)),
		writeInitramfs(filepath.Join(dir, initramfsFile), filepath.Join(s.Dir, sourceAgent), kernelDir),
		durable.WriteRecord(filepath.Join(dir, recordFile), recordFormat, record{Runtime: runtime, KernelSum: kernelSum}),
	)
	if err != nil {
		return err
	}
	return filepath.WalkDir(dir, makeReadable)
}

func copyFile(from, to string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	return durable.WriteFrom(to, file)
}

// makeReadable lets the VMMs' users read a file, whatever the engine's umask, but not write it.
func makeReadable(path string, entry fs.DirEntry, err error) error {
	if err != nil || entry.Type() == fs.ModeSymlink {
		return err
	}
	info, err := entry.Info()
	if err != nil {
		return err
	}
	if info.Mode()&0o100 != 0 {
		return os.Chmod(path, 0o755)
	}
	return os.Chmod(path, 0o444)
}
