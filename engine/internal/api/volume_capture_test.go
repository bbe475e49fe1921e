package api_test

import (
	"context"
	"io"
	"net/http"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/worker/capture"
	"example.com/space/engine/internal/worker/delta"
	"example.com/space/engine/internal/workerapi"
)

// suspendedWithVolume is a sandbox on the first of two workers, whose capture in the shared store holds its volume.
type suspendedWithVolume struct {
	*rig
	host, other *sleeper
	id          engine.SandboxID
	volume      engine.VolumeID
	path        string
	drive       blob.Key
}

const driveContent = "what the guest wrote"

func newSuspendedWithVolume(t *testing.T) suspendedWithVolume {
	s := suspendedWithVolume{rig: newRig(t)}
	s.volume, s.path = s.newVolume("data")
	s.id = s.create(withData("box"))
	workers := s.withSleepers(workerID, otherID)
	s.host, s.other = workers[0], workers[1]

	// The mock worker uploads nothing, so the test ends the suspend in its place.
	s.stopController()
	suspend, err := s.config.Store.Queue(t.Context(), store.Request{ID: engine.NewOperationID(), Kind: engine.OpSuspendSandbox, Org: store.DefaultOrg, Sandbox: s.id})
	s.check(err)
	depot := delta.PartStore{Blobs: s.config.Blobs, Prefix: blob.CapturePrefix(string(s.id)) + "2/"}
	part, err := depot.Put(t.Context(), t.TempDir(), func(w io.Writer) error {
		_, err := io.WriteString(w, driveContent)
		return err
	})
	s.check(err)
	var manifest struct {
		Capture struct {
			About capture.About `json:"about"`
		} `json:"capture"`
		Drives []delta.Image `json:"drives"`
	}
	manifest.Capture.About.Drives, manifest.Drives = []capture.Drive{{Volume: s.volume}}, []delta.Image{{Runs: part}}
	digest, err := delta.PutManifest(t.Context(), depot, 1, manifest)
	s.check(err)
	s.host.setPhase(s.id, workerapi.PhaseSuspended, "")
	s.check(s.config.Store.Finish(t.Context(), suspend, store.Outcome{State: engine.OpSucceeded, Sandbox: engine.StateSuspended,
		Effects: []store.Effect{store.RecordShared(s.id, &workerapi.Shared{Prefix: string(depot.Prefix), Digest: digest})}}))
	s.startController()
	s.drive = depot.Key(part.Digest)
	return s
}

// nextContent creates a sandbox with the volume, and returns what its worker is sent to fetch.
func (s suspendedWithVolume) nextContent() (content string) {
	s.Helper()
	read := func(ctx context.Context, spec workerapi.SandboxSpec) error {
		from := spec.Volumes[0].Shared
		if from == nil {
			return engine.Errorf(engine.CodeNotFound, "the volume is not in the shared store")
		}
		depot := delta.PartStore{Blobs: s.config.Blobs, Prefix: blob.Prefix(from.Prefix)}
		manifest, err := delta.GetManifest[struct{ Image delta.Image }](ctx, depot, 1, from.Digest)
		if err != nil {
			return err
		}
		return depot.Get(ctx, manifest.Image.Runs, func(r io.Reader) error {
			data, err := io.ReadAll(r)
			content = string(data)
			return err
		})
	}
	s.host.onStart(read)
	s.other.onStart(read)
	s.create(withData("next"))
	return content
}

func (s suspendedWithVolume) drain() {
	s.Helper()
	for _, move := range decode[engine.Drained](s.post(drainHost, ""), 202).Moves {
		s.finish(move, engine.OpSucceeded)
	}
}

func (s suspendedWithVolume) awaitCaptureDeleted() {
	s.Helper()
	s.eventually("the capture is deleted", func() bool { return !s.hasBlobsUnder(blob.CapturePrefix(string(s.id))) })
}

func (s suspendedWithVolume) hostDropsItsCopy() bool {
	stale, err := s.config.Store.StaleVolumes(s.Context(), workerID, []engine.VolumeID{s.volume})
	s.check(err)
	return len(stale) > 0
}

func TestAVolumeOutlivesItsSuspendedSandboxAndItsWorker(t *testing.T) {
	for name, c := range map[string]struct{ drained, goneBefore, goneAfter bool }{
		"drained, and gone before the delete": {drained: true, goneBefore: true},
		"drained, and gone after the delete":  {drained: true, goneAfter: true},
		"gone without a drain":                {goneBefore: true},
		"still there, perhaps on a new disk":  {},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSuspendedWithVolume(t)
			if c.drained {
				s.drain()
				s.get("/v1/nodes/host/volumes").expect(200, `"data":[]`)
			}
			if c.goneBefore {
				s.markAway(workerID)
			}
			s.discard(s.id)
			if c.goneAfter {
				s.markAway(workerID)
			}
			equal(t, s.nextContent(), driveContent)
			s.awaitCaptureDeleted()
		})
	}
}

func TestACaptureAndAWorkersCopyAreKeptUntilTheVolumeIsCopiedOut(t *testing.T) {
	s := newSuspendedWithVolume(t)
	s.stopController()
	deletion, err := s.config.Store.QueueDelete(t.Context(), engine.NewOperationID(), store.DefaultOrg, s.id)
	s.check(err)
	s.check(s.config.Store.Finish(t.Context(), deletion, store.Outcome{State: engine.OpSucceeded, Sandbox: engine.StateDeleted}))
	stale, err := s.config.Store.StalePrefixes(t.Context())
	s.check(err)
	equal(t, len(stale), 0)
	equal(t, s.hostDropsItsCopy(), false)

	s.startController()
	s.awaitCaptureDeleted()
	equal(t, s.hostDropsItsCopy(), true)
	equal(t, s.nextContent(), driveContent)
}

func TestAVolumeStaysOnItsWorkerIfItsCaptureIsDamaged(t *testing.T) {
	s := newSuspendedWithVolume(t)
	s.check(s.config.Blobs.Delete(t.Context(), s.drive))
	s.discard(s.id)
	s.awaitCaptureDeleted()
	equal(t, decode[engine.Volume](s.get(s.path), 200).Worker, workerID)
	equal(t, s.hostDropsItsCopy(), false)
	s.get("/v1/nodes/host/volumes").expect(200, `"name":"data"`)
}

func TestNothingLeavesTheSharedStoreForADrainedWorker(t *testing.T) {
	s := newSuspendedWithVolume(t)
	s.drain()
	_, err := s.config.Store.Queue(t.Context(), store.Request{ID: engine.NewOperationID(), Kind: engine.OpRollbackSandbox, Org: store.DefaultOrg, Sandbox: s.id})
	equal(t, engine.CodeOf(err), engine.CodeFailedPrecondition)

	s.markAway(otherID)
	s.finish(s.begin(http.MethodPost, pathOf(s.id)+":wake", ""), engine.OpFailed)
	s.post(pathOf(s.id)+"/commands", anyCommand).expect(503, "space node resume host")
	equal(t, s.host.phase(s.id), workerapi.PhaseSuspended)
}
