package client

import (
	"context"
	"io"
	"io/fs"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"sync/atomic"

	"example.com/space/engine"
)

// Files gives access to the files of one sandbox. A relative path starts in the default working directory.
// It is safe for concurrent use.
type Files struct {
	client  *Client
	sandbox engine.SandboxID
	user    string
	session *atomic.Pointer[engine.FileSession]
}

// Files returns the files of a sandbox, as the template's user. It sends no request.
func (c *Client) Files(sandbox engine.SandboxID) *Files {
	return &Files{client: c, sandbox: sandbox, session: new(atomic.Pointer[engine.FileSession])}
}

// As returns the same files for another user, who owns what is written: a name or uid, with an optional :group.
func (f *Files) As(user string) *Files {
	other := *f
	other.user = user
	return &other
}

// Stat describes a file, or with follow the file that a link leads to.
func (f *Files) Stat(ctx context.Context, path string, follow bool) (engine.FileInfo, error) {
	body, err := f.call(ctx, http.MethodGet, "/stat", url.Values{"path": {path}, "follow": {strconv.FormatBool(follow)}}, nil)
	return decode[engine.FileInfo](ctx, body, err)
}

// List describes the entries of a folder, in name order.
func (f *Files) List(ctx context.Context, path string) ([]engine.FileInfo, error) {
	return collect(f.Entries(ctx, path))
}

// Entries is [Files.List] with one page in memory at a time, since the guest decides how many there are.
// An error ends the sequence.
func (f *Files) Entries(ctx context.Context, path string) iter.Seq2[engine.FileInfo, error] {
	return paginate(url.Values{"path": {path}}, func(query url.Values) (engine.Page[engine.FileInfo], error) {
		body, err := f.call(ctx, http.MethodGet, "/list", query, nil)
		return decode[engine.Page[engine.FileInfo]](ctx, body, err)
	})
}

// MakeDir creates a folder and its parents.
func (f *Files) MakeDir(ctx context.Context, path string) (engine.FileInfo, error) {
	body, err := f.call(ctx, http.MethodPost, "/mkdir", url.Values{"path": {path}}, nil)
	return decode[engine.FileInfo](ctx, body, err)
}

// Remove deletes a file or an empty folder, or with recursive a folder and all in it.
func (f *Files) Remove(ctx context.Context, path string, recursive bool) error {
	return discard(f.call(ctx, http.MethodDelete, "", url.Values{"path": {path}, "recursive": {strconv.FormatBool(recursive)}}, nil))
}

// Move renames a file or folder.
func (f *Files) Move(ctx context.Context, from, to string) error {
	return discard(f.call(ctx, http.MethodPost, "/move", url.Values{"path": {from}, "to": {to}}, nil))
}

// Open returns a file's contents. If the transfer is cut short, reading fails.
func (f *Files) Open(ctx context.Context, path string) (io.ReadCloser, error) {
	return f.call(ctx, http.MethodGet, "", url.Values{"path": {path}}, nil)
}

// Write creates or replaces a file, and creates its parents. Mode 0 keeps an existing file's mode, and gives a new file 0644.
func (f *Files) Write(ctx context.Context, path string, contents io.Reader, mode fs.FileMode) (engine.FileInfo, error) {
	query := url.Values{"path": {path}}
	if mode != 0 {
		query.Set("mode", octal(mode))
	}
	body, err := f.call(ctx, http.MethodPut, "", query, contents)
	return decode[engine.FileInfo](ctx, body, err)
}

// OpenArchive returns a tar of a file or folder, rooted at its base name. A path that ends in "/." gives a folder's contents.
// The guest writes the archive: trust no name or link in it.
func (f *Files) OpenArchive(ctx context.Context, path string) (io.ReadCloser, error) {
	return f.call(ctx, http.MethodGet, "/archive", url.Values{"path": {path}}, nil)
}

// WriteArchive unpacks a tar into a folder, which it creates if need be.
func (f *Files) WriteArchive(ctx context.Context, path string, archive io.Reader) error {
	return discard(f.call(ctx, http.MethodPut, "/archive", url.Values{"path": {path}}, archive))
}

// CopyOut is [Files.OpenArchive] with hard links, holes, extended attributes, named pipes and exact times.
// An [engine.CopyReport] in JSON follows the end of the tar, unless the sandbox's agent is too old to keep these.
func (f *Files) CopyOut(ctx context.Context, path string) (io.ReadCloser, error) {
	return f.call(ctx, http.MethodGet, "/archive", url.Values{"path": {path}, "preserve": {"true"}}, nil)
}

// CopyIn is [Files.WriteArchive] that also keeps extended attributes and named pipes, and sets the modes and times of the
// user's existing folders. It returns what was left out, or nil if the sandbox's agent is too old to keep these.
func (f *Files) CopyIn(ctx context.Context, path string, archive io.Reader) (*engine.CopyReport, error) {
	body, err := f.call(ctx, http.MethodPut, "/archive", url.Values{"path": {path}, "preserve": {"true"}}, archive)
	reply, err := decode[struct {
		Report *engine.CopyReport `json:"report"`
	}](ctx, body, err)
	return reply.Report, err
}

// call uses the cached session, and creates a new one if that is refused.
// An upload cannot be sent twice, so it always gets a new session.
func (f *Files) call(ctx context.Context, method, route string, query url.Values, upload io.Reader) (io.ReadCloser, error) {
	if f.user != "" {
		query.Set("user", f.user)
	}
	send := func(session *engine.FileSession) (io.ReadCloser, error) {
		for _, key := range []string{"path", "to"} {
			if path := query.Get(key); session.Workdir != "" && path != "" && path[0] != '/' {
				query.Set(key, session.Workdir+"/"+path) // not cleaned, since a last "/." has a meaning
			}
		}
		r := f.client.dataPlane(method, session.URL+route, session.Token)
		r.query, r.stream = query, upload
		return f.client.open(ctx, r)
	}
	if session := f.session.Load(); session != nil && upload == nil {
		if body, err := send(session); engine.CodeOf(err) != engine.CodeUnauthorized {
			return body, err
		}
	}
	session, err := fetch[engine.FileSession](ctx, f.client, f.client.api(http.MethodPost, sandboxPath(f.sandbox)+"/file-sessions"))
	if err != nil {
		return nil, err
	}
	f.session.Store(&session)
	return send(&session)
}

// octal formats a mode as chmod does.
func octal(mode fs.FileMode) string {
	bits := uint64(mode.Perm())
	for flag, bit := range map[fs.FileMode]uint64{fs.ModeSetuid: 0o4000, fs.ModeSetgid: 0o2000, fs.ModeSticky: 0o1000} {
		if mode&flag != 0 {
			bits |= bit
		}
	}
	return "0" + strconv.FormatUint(bits, 8)
}
