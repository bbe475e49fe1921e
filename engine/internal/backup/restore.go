package backup

import (
	"archive/tar"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/blob"
	"example.com/space/engine/internal/crashpoint"
	"example.com/space/engine/internal/service/problem"
	"example.com/space/engine/internal/store"
	"example.com/space/engine/internal/vault"
	"example.com/space/engine/lib/durable"
	"example.com/space/templates"
)

const maxRecordBytes = 16 << 20

var objectName = regexp.MustCompile(`^` + objectsDir + `((?:rootfs|captures|volumes|bases)/(?:[\w-]+/){0,3}([0-9a-f]{64})(?:\.ext4\.zst)?)$`)

func damaged(why string) error {
	return engine.Errorf(engine.CodeInvalidRequest, "this is not a whole backup, and nothing was restored: %s", why)
}

// Restore reads a backup into an engine that has at most templates. Its one commit comes last, so a failure leaves
// only objects that nothing refers to, and that another try replaces.
func (e Engine) Restore(ctx context.Context, r io.Reader) (summary engine.BackupSummary, err error) {
	entries := tar.NewReader(r)
	head, err := readHeader(entries)
	if err == nil {
		err = e.Store.CheckUnused(ctx)
	}
	if err != nil {
		return summary, err
	}
	err = e.withScratch(func(dir string) (err error) {
		database := filepath.Join(dir, databaseFile)
		if summary, err = e.unpack(ctx, entries, database); err != nil {
			return err
		}
		crashpoint.At("backup unpacked")
		saved, err := store.OpenSQLite(ctx, database)
		if err != nil {
			return err
		}
		defer saved.Close()
		if err := e.adapt(ctx, store.Backup{Store: saved}, head); err != nil {
			return err
		}
		return saved.CopyTo(ctx, e.Store)
	})
	return summary, err
}

func readHeader(entries *tar.Reader) (header, error) {
	if first, err := entries.Next(); err != nil || first.Name != headerFile {
		return header{}, damaged("it does not start with " + headerFile)
	}
	data, _ := io.ReadAll(io.LimitReader(entries, maxRecordBytes)) // A part of it does not decode.
	head, err := durable.DecodeRecord[header]("the backup", data, format)
	if _, newer := errors.AsType[*durable.NewerFormatError](err); newer {
		return head, engine.Errorf(engine.CodeFailedPrecondition, "%s", err)
	} else if err != nil || len(head.Key) != vault.KeyBytes {
		return head, damaged("its " + headerFile + " is unreadable")
	} else if head.Schema > store.Schema() {
		return head, problem.NewerSchema(head.Schema, store.Schema())
	}
	return head, nil
}

// unpack puts the objects in the shared store, and the database in a file.
func (e Engine) unpack(ctx context.Context, entries *tar.Reader, database string) (summary engine.BackupSummary, err error) {
	for hasDatabase := false; err == nil; {
		entry, cut := entries.Next()
		switch {
		case cut != nil:
			err = damaged("it is cut short")
		case entry.Name == databaseFile:
			hasDatabase, err = true, durable.WriteFrom(database, entries)
		case entry.Name != engine.BackupSummaryFile:
			err = e.putObject(ctx, entry, entries)
		case json.NewDecoder(io.LimitReader(entries, maxRecordBytes)).Decode(&summary) != nil || summary.Error != "" || !hasDatabase:
			err = damaged("it was never finished")
		default:
			return summary, nil
		}
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = damaged("it is cut short")
	}
	return summary, err
}

func (e Engine) putObject(ctx context.Context, entry *tar.Header, content io.Reader) error {
	name, first := objectName.FindStringSubmatch(entry.Name), objectName.FindStringSubmatch(entry.Linkname)
	switch {
	case name != nil && entry.Typeflag == tar.TypeReg:
		return e.Blobs.Put(ctx, blob.Key(name[1]), blob.Verified(content, engine.Digest("sha256:"+name[2]), entry.Size), entry.Size)
	case name != nil && entry.Typeflag == tar.TypeLink && first != nil && first[2] == name[2]:
		return e.Blobs.Copy(ctx, blob.Key(first[1]), blob.Key(name[1]))
	default:
		return damaged("it has the unknown entry " + strings.ToValidUTF8(entry.Name[:min(len(entry.Name), 200)], "?"))
	}
}

// adapt gives the backup's database this engine's key, worker, network settings and base template.
func (e Engine) adapt(ctx context.Context, saved store.Backup, head header) error {
	workers, workersErr := e.Store.Workers(ctx)
	own, egressErr := e.Store.Egress(ctx, e.Key)
	key, keyErr := vault.NewKey(head.Key)
	if err := cmp.Or(workersErr, egressErr, keyErr); err != nil {
		return err
	}
	i := slices.IndexFunc(workers, store.Worker.TakesWork)
	if i < 0 {
		return problem.NoWorkerReports()
	}
	if err := cmp.Or(vault.Rotate(ctx, saved.Store, key, e.Key), saved.MoveTo(ctx, workers[i], time.Since(head.CreatedAt))); err != nil {
		return err
	}
	// The gateway's CA stays the backup's, since its sandboxes trust that.
	if _, err := saved.SetHostNetwork(ctx, e.Key, own.HostNetwork); err != nil {
		return err
	}
	ref := engine.TemplateRef{Name: engine.DefaultTemplate, Tag: engine.DefaultTag}
	if base, err := saved.Template(ctx, store.DefaultOrg, ref); err == nil && templates.IsBase(base.Manifest) {
		return saved.DropBaseTag(ctx)
	}
	return nil
}
