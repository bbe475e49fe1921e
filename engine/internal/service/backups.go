package service

import (
	"context"
	"io"
	"sync"

	"example.com/space/engine"
	"example.com/space/engine/internal/backup"
	"example.com/space/engine/internal/crashpoint"
)

// Backups copies the whole engine out, and into a fresh one.
type Backups struct {
	*shared
	nodes *Nodes
	busy  sync.Mutex
}

func (s *Backups) use(caller Caller, action string, work func(backup.Engine) error) error {
	if err := caller.RequireAdmin(action); err != nil {
		return err
	}
	if !s.busy.TryLock() {
		return engine.Errorf(engine.CodeConflict, "another backup or restore is running: try again when it has ended")
	}
	defer s.busy.Unlock()
	return work(backup.Engine{Store: s.Store, Blobs: s.Blobs, Workers: s.Workers, Key: s.Key, TempDir: s.TempDir})
}

// Create writes a backup to what open returns. It calls that only if it goes ahead.
func (s *Backups) Create(ctx context.Context, caller Caller, open func() io.Writer) error {
	return s.use(caller, "create a backup", func(e backup.Engine) error { return e.Create(ctx, open()) })
}

// Restore reads a backup.
func (s *Backups) Restore(ctx context.Context, caller Caller, from io.Reader) (summary engine.BackupSummary, err error) {
	err = s.use(caller, "restore a backup", func(e backup.Engine) (err error) {
		summary, err = e.Restore(ctx, from)
		return err
	})
	if err != nil {
		return summary, err
	}
	crashpoint.At("backup restored")
	egress, err := s.Store.Egress(ctx, s.Key)
	if err == nil { // This gives the workers the backup's CA now, ahead of their next reports.
		_, err = s.nodes.SetHostNetwork(ctx, caller, egress.HostNetwork)
	}
	return summary, err
}
