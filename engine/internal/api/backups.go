package api

import (
	"io"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"example.com/space/engine"
)

func (s *Server) backupRoutes() {
	const path = "/v1/backup"
	stream(s, streamed(get("createBackup", path, "Download all that the engine stores"), tarType, binarySchema,
		"A tar that is not encrypted, and has the secrets. Its last entry is "+engine.BackupSummaryFile+"."),
		func(c *call, _ *struct{}) error {
			started := false
			err := s.Backups.Create(c, c.Caller, func() io.Writer {
				started = true
				c.w.Header().Set("Cache-Control", "no-store")
				return startStream(c.w, tarType)
			})
			if started {
				return endStream(err)
			}
			return err
		})
	restore := op("restoreBackup", http.MethodPut, path, http.StatusOK, "Restore a backup to a fresh engine")
	restore.RequestBody = &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{tarType: {Schema: binarySchema}}}
	route(s, restore, func(c *call, _ *struct{}) (engine.BackupSummary, error) {
		return s.Backups.Restore(c, c.Caller, c.r.Body)
	})
}
