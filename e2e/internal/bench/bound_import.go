package bench

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"
)

func init() { bounds["import"] = (*rig).importMemory }

func (r *rig) importMemory(ctx context.Context) ([]Reading, error) {
	archive := filepath.Join(r.dir, "rootfs.tar")
	defer os.Remove(archive)
	pid, err := r.enginePID()
	if err := errors.Join(err, writeGigabyte(archive)); err != nil {
		return nil, err
	}
	const resetPeak = "5"
	if err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte(resetPeak), 0); err != nil {
		return nil, err
	}
	taken, err := timeProcess(r.space(ctx, "template", "import", archive, "-t", "imported"))
	if err != nil {
		return nil, err
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var peakKiB float64
	_, scanErr := fmt.Sscan(peak, &peakKiB)
	title := fmt.Sprintf("import: The engine's peak resident memory while it imports 1 GB, which took %s", taken.took.Round(time.Second))
	return []Reading{{Title: title, Value: peakKiB / 1024, Most: 200, Unit: "MiB"}}, errors.Join(err, scanErr)
}

func (r *rig) enginePID() (int, error) {
	var endpoints struct{ PID int }
	text, err := os.ReadFile(filepath.Join(r.home(), "engine", "endpoints.json"))
	if err == nil {
		err = json.Unmarshal(text, &endpoints)
	}
	return endpoints.PID, err
}

// writeGigabyte writes a root filesystem that does not compress: one file of half its size, and many small ones.
func writeGigabyte(path string) error {
	const half, smallFiles = 500_000_000, 5000
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	packer, noise := tar.NewWriter(file), rand.NewChaCha8([32]byte{})
	for i := range smallFiles + 1 {
		header := &tar.Header{Name: fmt.Sprintf("data/%d/%d", i%50, i), Mode: 0o644, Size: half / smallFiles}
		if i == 0 {
			header.Size = half
		}
		if err := packer.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.CopyN(packer, noise, header.Size); err != nil {
			return err
		}
	}
	return errors.Join(packer.Close(), file.Close())
}
