package worker

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"

	"example.com/space/engine"
	"example.com/space/engine/internal/worker/capture"
	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/workerapi"
	"example.com/space/engine/lib/durable"
)

// drive is a volume on its way into a machine. Named volumes come first, then the sandbox's private copies.
type drive struct {
	capture.Drive
	// copied means that Image is in a capture: the machine gets a reflink, which takes the volume's place on success.
	copied bool
}

func (d drive) place(path string) error {
	if d.copied {
		return disk.Clone(d.Image, path)
	}
	return os.Link(d.Image, path)
}

func machineDrives(drives []drive) (placed []machine.Drive) {
	for _, d := range drives {
		placed = append(placed, machine.Drive{Place: d.place})
	}
	return placed
}

func mountPoints(drives []drive) (paths []string) {
	for _, d := range drives {
		paths = append(paths, d.Path)
	}
	return paths
}

func privateVolumeName(index int) string { return privateVolumeFile + strconv.Itoa(index) }

func (s *sandbox) privateImage(index int) string { return s.path(privateVolumeName(index)) }

// drives describes the further drives of the sandbox's machine, in order. The caller holds busy.
func (s *sandbox) drives(spec workerapi.SandboxSpec) (drives []capture.Drive) {
	for _, named := range spec.Volumes {
		drives = append(drives, capture.Drive{Volume: named.ID, Path: named.Path})
	}
	for _, path := range s.privateMounts {
		drives = append(drives, capture.Drive{Path: path})
	}
	return drives
}

func (w *Worker) namedDrives(ctx context.Context, volumes []workerapi.VolumeSpec) (drives []drive, err error) {
	for _, named := range volumes {
		image, err := w.volumes.Ensure(ctx, named)
		if err != nil {
			return nil, err
		}
		drives = append(drives, drive{Drive: capture.Drive{Volume: named.ID, Path: named.Path, Image: image}})
	}
	return drives, nil
}

// ownDrives returns a sandbox's volumes as they are on this worker.
func (s *sandbox) ownDrives(ctx context.Context, spec workerapi.SandboxSpec) ([]drive, error) {
	drives, err := s.worker.namedDrives(ctx, spec.Volumes)
	for i, path := range s.privateMounts {
		drives = append(drives, drive{Drive: capture.Drive{Path: path, Image: s.privateImage(i)}})
	}
	return drives, err
}

// wakingDrives returns the volumes that were suspended with a sandbox.
func wakingDrives(saved *capture.Capture) (drives []drive) {
	for _, d := range saved.Drives {
		drives = append(drives, drive{Drive: d, copied: true})
	}
	return drives
}

// clonedDrives returns the named volumes as they are, and a private copy of each of a snapshot's that they do not cover.
func (w *Worker) clonedDrives(ctx context.Context, saved *capture.Capture, volumes []workerapi.VolumeSpec) ([]drive, error) {
	drives, err := w.namedDrives(ctx, volumes)
	for _, d := range saved.Drives {
		if !slices.ContainsFunc(volumes, func(named workerapi.VolumeSpec) bool { return named.Path == d.Path }) {
			drives = append(drives, drive{Drive: capture.Drive{Path: d.Path, Image: d.Image}, copied: true})
		}
	}
	return drives, err
}

// installDrives makes a machine's drives the sandbox's volumes.
func (s *sandbox) installDrives(m *machine.Machine, drives []drive) (err error) {
	var private []string
	for i, d := range drives {
		switch {
		case d.Volume == "":
			err, private = replaceWithLink(m.Drive(i), s.privateImage(len(private))), append(private, d.Path)
		case d.copied:
			err = s.worker.volumes.Replace(d.Volume, m.Drive(i))
		}
		if err != nil {
			return err
		}
	}
	if slices.Equal(private, s.privateMounts) {
		return nil
	}
	// Not in the sandbox's record, which a power cut may take: nobody else knows of these volumes.
	if err := durable.WriteRecord(s.path(privateMountsFile), privateMountsFormat, private); err != nil {
		return err
	}
	s.privateMounts = private
	return nil
}

func (s *sandbox) loadPrivateMounts() error {
	var err error
	s.privateMounts, err = durable.ReadRecord[[]string](s.path(privateMountsFile), privateMountsFormat)
	if isNewerFormat(err) {
		return err
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.worker.log.Warn("a sandbox's private volumes will not be mounted", "sandbox", s.id, "error", err)
	}
	return nil
}

// attached returns the volumes as a sandbox that has them knows them: they are never made or fetched again.
func attached(volumes []workerapi.VolumeSpec) (plain []workerapi.VolumeSpec) {
	for _, named := range volumes {
		plain = append(plain, workerapi.VolumeSpec{ID: named.ID, Path: named.Path, SizeMiB: named.SizeMiB})
	}
	return plain
}

// ShareVolume implements workerapi.Worker.
func (w *Worker) ShareVolume(ctx context.Context, id engine.VolumeID) (workerapi.Shared, error) {
	if err := w.unattached(id); err != nil {
		return workerapi.Shared{}, err
	}
	return w.volumes.Share(ctx, id)
}

// DeleteVolume implements workerapi.Worker.
func (w *Worker) DeleteVolume(_ context.Context, id engine.VolumeID) error {
	if err := w.unattached(id); err != nil {
		return err
	}
	return w.volumes.Delete(id)
}

func (w *Worker) unattached(id engine.VolumeID) error {
	if _, err := engine.ParseVolumeID(string(id)); err != nil { // it names a file
		return err
	}
	for _, s := range w.all() {
		if slices.ContainsFunc(s.state().Spec.Volumes, func(named workerapi.VolumeSpec) bool { return named.ID == id }) {
			return engine.Errorf(engine.CodeConflict, "volume %s is attached to sandbox %s: delete that first", id, s.id)
		}
	}
	return nil
}
