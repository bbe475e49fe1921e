package files

import (
	"cmp"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/httpserve"
)

const (
	bytesType      = "application/octet-stream"
	metadataHeader = "X-Metadata-"
	// maxReplyBytes bounds the list of written files, and so their number.
	maxReplyBytes = 16 << 20
)

// written has no further field, and no empty one: older SDKs fail on one that they do not know.
type written struct {
	Name     string          `json:"name"`
	Type     engine.FileType `json:"type"`
	Path     string          `json:"path"`
	Metadata metadata        `json:"metadata,omitempty"`
}

type uploader struct {
	transfer
	metadata   metadata
	attributes guestapi.Attributes
	files      []written
	replyBytes int
}

func upload(t transfer) error {
	u := &uploader{transfer: t}
	if err := u.readMetadata(); err != nil {
		return err
	}
	body, err := decoded(t.r)
	if err != nil {
		return err
	}
	switch kind, params, _ := mime.ParseMediaType(t.r.Header.Get("Content-Type")); kind {
	case bytesType:
		err = u.write(t.path, body)
	case "multipart/form-data":
		err = u.writeParts(multipart.NewReader(body, params["boundary"]))
	default:
		return invalid("the Content-Type %.80q is not that of an upload: send multipart/form-data or %s", kind, bytesType)
	}
	if err != nil {
		t.drain()
		return err
	}
	httpserve.WriteJSON(t.w, http.StatusOK, u.files)
	return nil
}

// drain is for clients that read no reply before they have sent all, and would see only a reset.
func (t transfer) drain() {
	const patience = 20 * time.Second
	_ = http.NewResponseController(t.w).SetReadDeadline(time.Now().Add(patience))
	_, _ = io.CopyN(io.Discard, t.r.Body, 1<<30)
}

func (u *uploader) readMetadata() error {
	u.metadata, u.attributes = metadata{}, guestapi.Attributes{}
	for header, values := range u.r.Header {
		key, ours := strings.CutPrefix(header, metadataHeader)
		if !ours {
			continue
		}
		if key == "" || len(values) > 1 || !utf8.ValidString(values[0]) {
			return invalid("the header %.80s is not metadata: give each key a name, and one value in UTF-8", header)
		}
		key = strings.ToLower(key)
		u.metadata[key], u.attributes[metadataPrefix+key] = values[0], values[0]
	}
	if u.attributes.Bytes() > guestapi.MaxAttributeBytes {
		return invalid("the metadata is too long: a file holds about 4000 bytes of it")
	}
	return nil
}

func decoded(r *http.Request) (io.Reader, error) {
	switch coding := strings.ToLower(r.Header.Get("Content-Encoding")); coding {
	case "", "identity":
		return r.Body, nil
	case "gzip":
		body, err := gzip.NewReader(r.Body)
		if err != nil {
			return nil, invalid("the body is not gzip, as its Content-Encoding says: %s", err)
		}
		return body, nil
	default:
		return nil, edge.Unsupported("the Content-Encoding %.40q", coding)
	}
}

func (u *uploader) writeParts(parts *multipart.Reader) error {
	for {
		part, err := parts.NextPart()
		switch {
		case err == io.EOF && len(u.files) > 0: // A wrapped one is a body that broke off.
			return nil
		case err == io.EOF:
			return invalid(`the form has no file: send one in the field "file"`)
		case err != nil:
			return invalid("the form is malformed or broke off: %.200s", err)
		case part.FormName() != "file":
			return edge.Unsupported("the form field %.80q", part.FormName())
		case u.path != "" && len(u.files) > 0:
			// A URL that is signed for one path must not open others.
			return invalid("only the first file was written, since the query names one path: leave it out to upload several")
		}
		// Part.FileName would drop the folders.
		_, params, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition"))
		if err := u.write(cmp.Or(u.path, formEscapes.Replace(params["filename"])), part); err != nil {
			return err
		}
	}
}

// formEscapes undoes what HTML has a form do to a file's name.
var formEscapes = strings.NewReplacer("%22", `"`, "%0A", "\n", "%0D", "\r")

func (u *uploader) write(path string, content io.Reader) error {
	if path == "" {
		return invalid("the upload has no path: give one in the query, or as the name of a form's file")
	}
	if err := checkPath(path); err != nil {
		return err
	}
	if u.replyBytes > maxReplyBytes {
		return invalid("only the first %d files were written: upload the others in a further request", len(u.files))
	}
	file, err := u.agent.PutFile(u.r.Context(), targetOf(path, u.user), 0, u.attributes, clientBody{content})
	if err != nil {
		return inTheWay(err)
	}
	u.files = append(u.files, written{Name: file.Name, Type: engine.FileRegular, Path: file.Path, Metadata: u.metadata})
	u.replyBytes += 64 + len(file.Name) + len(file.Path) + u.attributes.Bytes()
	return nil
}

// clientBody blames the client, not the engine, for an upload that breaks off.
type clientBody struct{ body io.Reader }

// Read fills the buffer, since a form yields a few KiB at a time and an emulated guest pays by the frame.
func (b clientBody) Read(buffer []byte) (total int, err error) {
	for total < len(buffer) && err == nil {
		var n int
		n, err = b.body.Read(buffer[total:])
		total += n
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = invalid("the upload is damaged or broke off (%v): send it again", err)
	}
	return total, err
}
