package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strconv"

	"example.com/space/engine"
)

const (
	buildsPath = "/v1/builds"
	// maxBuildEventBytes is large enough for a step that is a whole Dockerfile, escaped as JSON.
	maxBuildEventBytes = 16 * engine.MaxDockerfileBytes
)

func buildPath(id engine.BuildID) string { return buildsPath + "/" + url.PathEscape(string(id)) }

// CreateBuild records a build, which waits for its uploads and [Client.StartBuild]. [Client.Build] does all these steps.
func (c *Client) CreateBuild(ctx context.Context, create engine.CreateBuild) (engine.Build, error) {
	return fetch[engine.Build](ctx, c, c.api(http.MethodPost, buildsPath).withJSON(create))
}

// UploadListing describes a build's context, and returns the files that are left to upload.
func (c *Client) UploadListing(ctx context.Context, id engine.BuildID, entries []engine.ContextEntry) (engine.MissingContent, error) {
	return c.uploadListing(ctx, uploadTarget{build: id}, entries)
}

// uploadTarget is one context of a build.
type uploadTarget struct {
	build   engine.BuildID
	context engine.ContextName
}

func (c *Client) uploadListing(ctx context.Context, target uploadTarget, entries []engine.ContextEntry) (engine.MissingContent, error) {
	var listing bytes.Buffer
	lines := json.NewEncoder(&listing)
	for _, entry := range entries {
		if err := lines.Encode(entry); err != nil {
			return engine.MissingContent{}, fmt.Errorf("cannot list %q: %w", entry.Path, err)
		}
	}
	return c.upload(ctx, target, "listing", "application/x-ndjson", &listing)
}

// UploadContent sends a tar of the listing's missing files, each named by its digest.
func (c *Client) UploadContent(ctx context.Context, id engine.BuildID, content io.Reader) error {
	_, err := c.upload(ctx, uploadTarget{build: id}, "content", "application/x-tar", content)
	return err
}

// UploadContext sends a build's whole context as a tar, in place of a listing and its content.
func (c *Client) UploadContext(ctx context.Context, id engine.BuildID, archive io.Reader) error {
	_, err := c.upload(ctx, uploadTarget{build: id}, "context", "application/x-tar", archive)
	return err
}

// UploadArchive sends the image or root filesystem to import.
func (c *Client) UploadArchive(ctx context.Context, id engine.BuildID, archive io.Reader) error {
	_, err := c.upload(ctx, uploadTarget{build: id}, "archive", "application/octet-stream", archive)
	return err
}

func (c *Client) upload(ctx context.Context, target uploadTarget, part, contentType string, body io.Reader) (engine.MissingContent, error) {
	r := c.api(http.MethodPut, buildPath(target.build)+"/"+part)
	if target.context != engine.MainContext {
		r = r.with("context", string(target.context))
	}
	r.header.Set("Content-Type", contentType)
	r.stream = body
	return fetch[engine.MissingContent](ctx, c, r)
}

// StartBuild starts a build, and does not wait for it.
func (c *Client) StartBuild(ctx context.Context, id engine.BuildID, start engine.StartBuild) error {
	return c.do(ctx, c.api(http.MethodPost, buildPath(id)+":start").withJSON(start))
}

// CancelBuild stops a build. Canceling a build that has ended is not an error.
func (c *Client) CancelBuild(ctx context.Context, id engine.BuildID) error {
	return c.do(ctx, c.api(http.MethodPost, buildPath(id)+":cancel"))
}

// CacheFile downloads one of the files that a build's engine.BuildCacheExported event lists.
func (c *Client) CacheFile(ctx context.Context, id engine.BuildID, digest engine.Digest) (io.ReadCloser, error) {
	return c.open(ctx, c.api(http.MethodGet, buildPath(id)+"/cache").with("digest", string(digest)))
}

// GetBuild returns a build as it is now.
func (c *Client) GetBuild(ctx context.Context, id engine.BuildID) (engine.Build, error) {
	return fetch[engine.Build](ctx, c, c.api(http.MethodGet, buildPath(id)))
}

// Builds lists the builds, newest first.
func (c *Client) Builds(ctx context.Context) ([]engine.Build, error) {
	return fetchAll[engine.Build](ctx, c, c.api(http.MethodGet, buildsPath))
}

// BuildEvents yields a build's stored progress events. With follow it continues until engine.BuildEnded,
// also across a restart of the engine. An error ends the sequence.
func (c *Client) BuildEvents(ctx context.Context, id engine.BuildID, follow bool) iter.Seq2[engine.BuildEvent, error] {
	return func(yield func(engine.BuildEvent, error) bool) {
		var last engine.Seq
		for away := (outage{patience: c.patience}); ; {
			err := c.readBuildEvents(ctx, id, follow, last, func(event engine.BuildEvent) bool {
				if event.Seq != 0 && event.Seq <= last {
					return true
				}
				away.end()
				last = max(last, event.Seq)
				return yield(event, nil) && event.Type != engine.BuildEnded
			})
			if err == nil {
				return
			}
			if follow {
				err = away.pause(ctx, err)
			}
			if err != nil {
				yield(engine.BuildEvent{}, err)
				return
			}
		}
	}
}

// readBuildEvents reads one connection, until handle returns false.
func (c *Client) readBuildEvents(
	ctx context.Context, id engine.BuildID, follow bool, after engine.Seq, handle func(engine.BuildEvent) bool,
) error {
	r := c.api(http.MethodGet, buildPath(id)+"/events").with("follow", strconv.FormatBool(follow))
	if after > 0 {
		r.header.Set("Last-Event-ID", strconv.FormatUint(uint64(after), 10))
	}
	events, err := c.openServerSent(ctx, r, maxBuildEventBytes)
	if err != nil {
		return err
	}
	defer events.close()
	for {
		data, err := events.next()
		switch {
		case errors.Is(err, bufio.ErrTooLong):
			return fmt.Errorf("the engine sent an event of over %d bytes", maxBuildEventBytes)
		case errors.Is(err, io.EOF) && !follow:
			return nil
		case err != nil:
			return unreachable(ctx, err)
		}
		if len(data) > 0 {
			var event engine.BuildEvent
			if err := json.Unmarshal(data, &event); err != nil {
				return fmt.Errorf("the engine sent a malformed event: %w", err)
			}
			if !handle(event) {
				return nil
			}
		}
	}
}

// PendingBuild returns the build that must finish before a refused request can succeed: a stock template's first build.
// Repeat the request once [Client.WaitBuild] has returned.
func PendingBuild(err error) (engine.BuildID, bool) {
	if refused, ok := errors.AsType[*engine.Error](err); ok && refused.Retryable {
		for _, detail := range refused.Details {
			if detail.Key == "build_id" {
				return engine.BuildID(detail.Value), true
			}
		}
	}
	return "", false
}
