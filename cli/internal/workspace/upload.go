package workspace

import (
	"archive/tar"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/client"
)

// guestParent holds the workspace under its folder's own name, which tools take for the project's.
const guestParent = "/workspace"

// Upload is a folder that has been read into a new workspace record, and is ready to be copied into a sandbox.
type Upload struct {
	*Workspace
	// Notes are shown to the user after Deliver.
	Notes     []string
	id        ID
	history   []exported
	hostRules *hostRules
	files     tree
	folders   []string
	entries   map[string]engine.ScannedFile
	delivered bool
}

// Pack reads a folder into a new record, as its first baseline. The caller must close the Upload.
func (s Registry) Pack(ctx context.Context, dir string) (_ *Upload, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return nil, err
	}
	p := &Upload{id: ID(rand.Text()), Workspace: &Workspace{registry: s, origin: origin{HostDir: dir, Home: s.Home, Viewer: s.Viewer}}}
	if p.host.root, err = os.OpenRoot(dir); err != nil {
		return nil, err
	}
	record := filepath.Join(s.Dir, string(p.id))
	if err = os.MkdirAll(record, 0o700); err == nil {
		p.store, err = openStore(record, os.O_CREATE)
	}
	if err != nil {
		return nil, errors.Join(err, p.host.root.Close())
	}
	var exporting sync.WaitGroup
	exporting.Go(func() { p.exportHistory(ctx) })
	err = p.fill(ctx)
	if exporting.Wait(); err != nil {
		p.Close()
		return nil, adviseOnDenial(err)
	}
	return p, nil
}

func (p *Upload) fill(ctx context.Context) (err error) {
	if err := p.store.lock(ctx); err != nil {
		return err
	}
	if err := save(p.store, originFile, p.origin); err != nil {
		return err
	}
	rules, host := p.rules(ctx), newView(p.host, p.store, p.store.loadStatCache(hostStatCache), math.MaxInt64)
	if p.files, p.folders, err = host.survey(ctx, selection{pinned: rules.tracked(ctx), ignores: rules.ignores}); err != nil {
		return err
	}
	p.entries, p.hostRules = host.entries, rules
	return errors.Join(rules.err, save(p.store, string(firstBaseline)+".baseline", baselineRecord{Files: p.files}),
		p.store.saveStatCache(host.stats))
}

// Deliver copies the files into a sandbox, and makes its commands start among them.
func (p *Upload) Deliver(ctx context.Context, api *client.Client, sandbox engine.SandboxID) (err error) {
	guest := guestSide{files: api.Files(sandbox)}
	if guest.root, err = freeGuestDir(ctx, guest.files, GuestDirFor(p.HostDir)); err != nil {
		return err
	}
	p.GuestDir, p.HasHistory = guest.root, len(p.history) > 0
	if err := save(p.store, originFile, p.origin); err != nil {
		return err
	}
	err = guest.upload(ctx, func(archive *tar.Writer) error {
		if err := p.packHistory(ctx, archive); err != nil {
			return err
		}
		return p.pack(archive)
	})
	if err != nil {
		return err
	}
	if err := p.cacheGuestStamps(ctx, guest); err != nil {
		return err
	}
	note, err := json.Marshal(annotation{ID: p.id})
	if err != nil {
		return err
	}
	annotations := engine.Annotations{engine.WorkspaceAnnotation: string(note), engine.WorkdirAnnotation: guest.root}
	_, err = api.UpdateSandbox(ctx, sandbox, engine.UpdateSandbox{Annotations: annotations})
	if p.delivered = err == nil; p.delivered {
		p.store.unlock()
	}
	return err
}

// GuestDirFor returns where a folder goes in a sandbox, unless that path is taken.
func GuestDirFor(hostDir string) string {
	return path.Join(guestParent, strings.ToValidUTF8(strings.ReplaceAll(filepath.Base(hostDir), "/", "root"), "_"))
}

// freeGuestDir returns a path under guestParent that does not exist yet. Existing files from a template or a snapshot
// would be mistaken for the sandbox's work.
func freeGuestDir(ctx context.Context, files *client.Files, first string) (string, error) {
	for dir, n := first, 2; n < 100; dir, n = fmt.Sprintf("%s-%d", first, n), n+1 {
		if _, err := files.Stat(ctx, dir, false); engine.CodeOf(err) == engine.CodeNotFound {
			return dir, nil
		} else if err != nil {
			return "", err
		}
	}
	return "", fmt.Errorf("the sandbox has %s already, and its numbered copies: start from another template", first)
}

func (p *Upload) modified(name string) time.Time {
	return time.Unix(0, p.entries[name].Stamp.Modified).Truncate(time.Second)
}

func (p *Upload) pack(archive *tar.Writer) error {
	for _, name := range p.folders {
		mode := int64(fs.FileMode(p.entries[name].Mode).Perm() | 0o700)
		if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: mode, ModTime: p.modified(name), Format: tar.FormatGNU}); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.files)) {
		if err := pack(archive, &tar.Header{Name: name, ModTime: p.modified(name), Format: tar.FormatGNU}, p.files[name], p.store); err != nil {
			return err
		}
	}
	return nil
}

// cacheGuestStamps fills the stat cache, so that the first diff need not read every file back. A file that still has
// the time it was uploaded with has not been written.
func (p *Upload) cacheGuestStamps(ctx context.Context, guest side) error {
	arrived := newView(guest, p.store, p.store.loadStatCache(initialStatCache), 0)
	if _, err := arrived.list(ctx, append([]string{"."}, p.folders...)); err != nil {
		return err
	}
	for name, version := range p.files {
		stamp := arrived.entries[name].Stamp
		if stamp.Size != version.Size || stamp.Modified != p.modified(name).UnixNano() {
			stamp = engine.FileStamp{}
		}
		arrived.stats.note(name, stamp, version)
	}
	return p.store.saveStatCache(arrived.stats)
}

// Close deletes the record, unless it was delivered to a sandbox.
func (p *Upload) Close() {
	p.closeHistory()
	if !p.delivered {
		_ = os.RemoveAll(p.store.dir) // or else a sweep does
	}
	p.Workspace.Close()
}
