package dataplane

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"strconv"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/httpserve"
)

// fileCall is an admitted request about one path in a sandbox.
type fileCall struct {
	ctx    context.Context
	w      http.ResponseWriter
	r      *http.Request
	guest  *guestapi.Client
	target guestapi.FileTarget
}

// onFile turns a method of fileCall into an endpoint's handler.
func onFile(serve func(fileCall) error) handler {
	return func(s *Server, w http.ResponseWriter, r *http.Request) error {
		grant, err := s.admit(r, fileSession)
		if err != nil {
			return err
		}
		path, err := pathParam.path(r)
		if err != nil {
			return err
		}
		if err := s.calls.Hold(r.Context(), grant.Sandbox); err != nil {
			return err
		}
		route, err := s.route(r.Context(), grant.Sandbox)
		if err != nil {
			return err
		}
		target := guestapi.FileTarget{Path: path, User: userParam.text(r)}
		return serve(fileCall{ctx: r.Context(), w: w, r: r, guest: guestOf(route, grant.Sandbox), target: target})
	}
}

func (c fileCall) read() error { return c.download(c.guest.ReadFile, bytesType) }

// download serves what a guest wrote as bytes that no browser will show or run.
func (c fileCall) download(open func(context.Context, guestapi.FileTarget) (io.ReadCloser, error), contentType string) error {
	contents, err := open(c.ctx, c.target)
	if err != nil {
		return err
	}
	defer contents.Close()
	c.w.Header().Set("Content-Type", contentType)
	c.w.Header().Set("Content-Disposition", "attachment")
	c.w.Header().Set("Content-Security-Policy", "default-src 'none'; sandbox")
	if _, err := io.Copy(c.w, contents); err != nil {
		// A body that ended properly would pass for the whole file. The flush shows the client that the engine did answer.
		_ = http.NewResponseController(c.w).Flush()
		panic(http.ErrAbortHandler)
	}
	return nil
}

func (c fileCall) write() error {
	var mode uint64
	if text := modeParam.text(c.r); text != "" {
		var err error
		if mode, err = strconv.ParseUint(text, 8, 12); err != nil {
			return modeParam.invalid(c.r, "write it in octal, like 0644")
		}
	}
	return c.reply(c.guest.WriteFile(c.ctx, c.target, uint32(mode), requestBody{c.r.Body}))
}

func (c fileCall) remove() error {
	recursive, err := recursiveParam.boolean(c.r, false)
	if err != nil {
		return err
	}
	return c.reply(dataPlaneOK{OK: true}, c.guest.Remove(c.ctx, c.target, recursive))
}

func (c fileCall) stat() error {
	follow, err := followLinkParam.boolean(c.r, false)
	if err != nil {
		return err
	}
	return c.reply(c.guest.Stat(c.ctx, c.target, follow))
}

func (c fileCall) makeDir() error { return c.reply(c.guest.MakeDir(c.ctx, c.target)) }

func (c fileCall) move() error {
	to, err := toParam.path(c.r)
	if err != nil {
		return err
	}
	return c.reply(dataPlaneOK{OK: true}, c.guest.Move(c.ctx, c.target, to))
}

func (c fileCall) list() error {
	limit := engine.DefaultPageSize
	if text := limitParam.text(c.r); text != "" {
		var err error
		if limit, err = strconv.Atoi(text); err != nil || limit < 1 || limit > engine.MaxPageSize {
			return limitParam.invalid(c.r, "ask for 1 to "+strconv.Itoa(engine.MaxPageSize))
		}
	}
	afterName, err := base64.RawURLEncoding.DecodeString(cursorParam.text(c.r))
	if err != nil {
		return cursorParam.invalid(c.r, "pass the next_cursor of the page before")
	}
	// One entry beyond the page shows whether another page follows.
	asked := min(limit+1, guestapi.MaxListEntries)
	entries, err := c.guest.List(c.ctx, c.target, string(afterName), asked)
	page := engine.Page[engine.FileInfo]{Data: entries[:min(limit, len(entries))]}
	if len(entries) == asked {
		page.NextCursor = new(base64.RawURLEncoding.EncodeToString([]byte(page.Data[len(page.Data)-1].Name)))
	}
	return c.reply(page, err)
}

func (c fileCall) reply(body any, err error) error {
	if err == nil {
		httpserve.WriteJSON(c.w, http.StatusOK, body)
	}
	return err
}

// requestBody blames the client, not the engine, for an upload that breaks off.
type requestBody struct{ body io.Reader }

func (b requestBody) Read(buffer []byte) (int, error) {
	n, err := b.body.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		err = engine.Errorf(engine.CodeInvalidRequest, "the upload broke off (%v): send it again", err)
	}
	return n, err
}
