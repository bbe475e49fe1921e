package client

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"example.com/space/engine"
)

const backupPath = "/v1/backup"

// Backup writes all that the engine stores to w, as a tar. The caller must encrypt it, since it has the secrets.
// It needs the administrator's token.
func (c *Client) Backup(ctx context.Context, w io.Writer) (summary engine.BackupSummary, err error) {
	body, err := c.open(ctx, c.api(http.MethodGet, backupPath))
	if err != nil {
		return summary, err
	}
	defer body.Close()
	copied := io.TeeReader(body, w)
	for entries := tar.NewReader(copied); ; {
		entry, err := entries.Next()
		if err != nil {
			return summary, fmt.Errorf("the backup was cut short: %w", err)
		} else if entry.Name != engine.BackupSummaryFile {
			continue
		}
		if err := json.NewDecoder(entries).Decode(&summary); err != nil {
			return summary, err
		} else if summary.Error != "" {
			return summary, errors.New(summary.Error)
		}
		_, err = io.Copy(io.Discard, copied)
		return summary, err
	}
}

// Restore gives what Backup wrote to an engine that has no sandboxes, snapshots, volumes, secrets or tokens.
// It needs the administrator's token.
func (c *Client) Restore(ctx context.Context, backup io.Reader) (engine.BackupSummary, error) {
	r := c.api(http.MethodPut, backupPath)
	r.stream = backup
	r.header.Set("Content-Type", "application/x-tar")
	return fetch[engine.BackupSummary](ctx, c, r)
}
