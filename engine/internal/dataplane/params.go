package dataplane

import (
	"net/http"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"

	"example.com/space/engine"
)

// param is a parameter of an endpoint. It is an optional string in the query unless it says otherwise.
type param struct {
	name     string
	in       string
	kind     string
	required bool
	doc      string
}

var (
	sessionParam   = param{name: "session_id", in: "path", required: true}
	lastEventParam = param{
		name: "Last-Event-ID", in: "header", doc: "Resumes after that event. Without it, all stored output is replayed.",
	}
	followOutputParam = param{name: "follow", kind: huma.TypeBoolean, doc: "With false, the stream ends at the present end of the output."}

	pathParam       = param{name: "path", required: true, doc: "A relative path starts in the default working directory."}
	userParam       = param{name: "user", doc: "The user who owns new files. The default is the template's user."}
	toParam         = param{name: "to", required: true, doc: "The new path."}
	modeParam       = param{name: "mode", doc: "Permission bits in octal. The default is the existing file's mode, or 0644."}
	recursiveParam  = param{name: "recursive", kind: huma.TypeBoolean, doc: "Also removes a folder's contents."}
	watchBelowParam = param{name: "recursive", kind: huma.TypeBoolean, doc: "Also watches subfolders."}
	followLinkParam = param{name: "follow", kind: huma.TypeBoolean, doc: "Describes the target of a symbolic link."}
	limitParam      = param{name: "limit", kind: huma.TypeInteger, doc: "The page size, from 1 to 1000 (default 100)."}
	cursorParam     = param{name: "cursor", doc: "The next_cursor of the previous page."}

	servicePathParam = param{
		name: "service_path", in: "path", required: true,
		doc: "The path that the service sees. It may be empty, or hold slashes.",
	}
	portTokenParam = param{
		name: engine.PortTokenHeader, in: "header",
		doc: "The session's token, in place of the bearer token. Authorization then goes to the service.",
	}
)

func (p param) text(r *http.Request) string { return r.URL.Query().Get(p.name) }

func (p param) invalid(r *http.Request, remedy string) error {
	return engine.Errorf(engine.CodeInvalidRequest, "%s %.200q is invalid: %s", p.name, p.text(r), remedy)
}

func (p param) boolean(r *http.Request, byDefault bool) (bool, error) {
	if p.text(r) == "" {
		return byDefault, nil
	}
	value, err := strconv.ParseBool(p.text(r))
	if err != nil {
		return false, p.invalid(r, "write true or false")
	}
	return value, nil
}

// path refuses what is not UTF-8, since JSON would turn it into another file's name on the way to the guest.
func (p param) path(r *http.Request) (string, error) {
	path := p.text(r)
	if path == "" || strings.ContainsRune(path, 0) || !utf8.ValidString(path) {
		return "", p.invalid(r, "give a path in UTF-8, without NUL")
	}
	return path, nil
}
