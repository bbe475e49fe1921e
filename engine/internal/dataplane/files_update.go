package dataplane

import (
	"net/http"

	"example.com/space/engine"
)

func updateEndpoints() []endpoint {
	return []endpoint{{
		id: "updateFiles", method: http.MethodPost, path: filesPath + "/update", serve: onFile(fileCall.update),
		summary: "Write or remove many files, unless they have changed",
		doc: "The body is a tar of files and links below the folder. Each entry has the PAX record " + engine.ExpectRecord +
			`: "absent", or "file:", "executable:" or "link:" and the SHA-256 of what it replaces. With ` + engine.RemoveRecord +
			"=true it removes that, or an empty folder. The update stops at the first path that differs, or is open for writing.",
		params: fileParams(), request: content{mediaType: tarType}, reply: jsonOf[engine.FilesUpdated](),
	}}
}

func (c fileCall) update() error {
	return c.reply(c.guest.Update(c.ctx, c.target, requestBody{c.r.Body}))
}
