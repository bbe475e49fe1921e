package build

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/workerapi"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, code engine.Code, text string) {
	t.Helper()
	if engine.CodeOf(err) != code || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v (%s), want %s with %q", err, engine.CodeOf(err), code, text)
	}
}

// rig is a service with every slot taken, so that no build gets as far as a VM. It is also the control plane.
type rig struct {
	*Service
	workerapi.Control
	t           *testing.T
	freeMiB     atomic.Int64
	unavailable atomic.Int64 // calls to refuse
	results     chan workerapi.BuildResult
}

func newRig(t *testing.T, dir string) *rig {
	r := &rig{t: t, results: make(chan workerapi.BuildResult, maxUnfinished+1)}
	r.freeMiB.Store(1 << 20)
	var err error
	r.Service, err = Open(Config{
		Dir: dir, Log: slog.New(slog.DiscardHandler), Admit: func(engine.Resources) error { return nil },
		FreeDiskMiB: func() (int, error) { return int(r.freeMiB.Load()), nil },
	})
	must(t, err)
	for range cap(r.slots) {
		r.slots <- struct{}{}
	}
	r.control = r
	close(r.connected)
	t.Cleanup(r.Close)
	return r
}

func (r *rig) ClaimImage(context.Context, workerapi.ImageClaim) error { return nil }

func (r *rig) FinishBuild(_ context.Context, result workerapi.BuildResult) error {
	if r.unavailable.Add(-1) >= 0 {
		return engine.Errorf(engine.CodeServiceUnavailable, "not now")
	}
	r.results <- result
	return nil
}

func (r *rig) createIn(scope workerapi.CacheScope, request engine.CreateBuild) *build {
	id := engine.NewBuildID()
	must(r.t, r.CreateBuild(r.t.Context(), workerapi.BuildSpec{ID: id, Scope: scope, Request: request}))
	b, err := r.find(id)
	must(r.t, err)
	return b
}

func (r *rig) create() *build {
	return r.createIn("org", engine.CreateBuild{Dockerfile: "FROM scratch"})
}

func (r *rig) send(b *build, kind workerapi.UploadKind, content []byte) ([]engine.Digest, error) {
	missing, err := r.Upload(r.t.Context(), workerapi.UploadTarget{Build: b.spec.ID, Kind: kind}, bytes.NewReader(content))
	return missing.Digests, err
}

func (r *rig) list(b *build, entries ...engine.ContextEntry) ([]engine.Digest, error) {
	var lines bytes.Buffer
	for _, entry := range entries {
		must(r.t, json.NewEncoder(&lines).Encode(entry))
	}
	return r.send(b, workerapi.UploadListing, lines.Bytes())
}

// supply uploads a context of files that are named as they read.
func (r *rig) supply(b *build, texts ...string) {
	var entries []engine.ContextEntry
	var members []member
	for _, text := range texts {
		entries, members = append(entries, file(text, text)), append(members, content(text))
	}
	_, listErr := r.list(b, entries...)
	_, err := r.send(b, workerapi.UploadContent, tarOf(r.t, members...))
	must(r.t, listErr, err)
}

func digestOf(text string) engine.Digest {
	sum := sha256.Sum256([]byte(text))
	return engine.DigestFromSum(sum[:])
}

func file(path, text string) engine.ContextEntry {
	return engine.ContextEntry{Path: path, Type: engine.FileRegular, Mode: 0o644, Size: int64(len(text)), Digest: digestOf(text)}
}

func link(path, target string) engine.ContextEntry {
	return engine.ContextEntry{Path: path, Type: engine.FileSymlink, Mode: 0o777, Link: target}
}

type member struct {
	tar.Header
	text string
}

func regular(name, text string) member {
	return member{tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: int64(len(text))}, text}
}

func content(text string) member { return regular(string(digestOf(text)), text) }

func tarOf(t *testing.T, members ...member) []byte {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, m := range members {
		must(t, w.WriteHeader(&m.Header))
		_, err := io.WriteString(w, m.text)
		must(t, err)
	}
	must(t, w.Close())
	return archive.Bytes()
}

func readEvents(t *testing.T, log io.ReadCloser) []engine.BuildEvent {
	defer log.Close()
	var all []engine.BuildEvent
	for lines := json.NewDecoder(log); ; {
		var event engine.BuildEvent
		err := lines.Decode(&event)
		if errors.Is(err, io.EOF) {
			return all
		}
		must(t, err)
		if all = append(all, event); int(event.Seq) != len(all) {
			t.Fatalf("event %d has the number %d", len(all), event.Seq)
		}
	}
}
