package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"example.com/space/engine"
	"example.com/space/templates"
)

func init() {
	register("browser", comparison{
		title:  "From creating a sandbox of the browser template, until a page from the host has loaded",
		target: 0.3, maxRounds: 5, contenders: firstPage,
	})
}

// launchChromium starts Chromium anew, in place of the running one. Its files are already in the guest's page cache.
const launchChromium = `exec /usr/lib/chromium/chromium-headless-shell --remote-debugging-port=0 --user-data-dir="$(mktemp -d)" \
	--no-first-run --password-store=basic --disable-gpu --disable-background-networking --disable-component-update "$0"`

func firstPage(ctx context.Context, r *rig) ([]contender, error) {
	loaded := make(chan struct{}, 1)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Method == http.MethodPost {
			loaded <- struct{}{}
		}
		_, _ = io.WriteString(w, `<!doctype html><body onload="fetch('/', {method: 'POST'})"><h1>A page</h1>`)
	}))
	r.atEnd(func() error { site.Close(); return nil })
	host := strings.Replace(site.Listener.Addr().String(), "127.0.0.1", "host.space.internal", 1)
	create := func(ctx context.Context) (engine.SandboxID, error) {
		id, err := r.space(ctx, "create", templates.Browser, "--allow", host).Output()
		return engine.SandboxID(strings.TrimSpace(string(id))), err
	}
	// load runs a script that opens the page at $0.
	load := func(ctx context.Context, id engine.SandboxID, script string, start time.Time) (sample, error) {
		_, err := timeProcess(r.space(ctx, "exec", "-d", string(id), "--", "sh", "-c", script, "http://"+host))
		if err == nil {
			select {
			case <-loaded:
			case <-time.After(5 * time.Minute):
				err = fmt.Errorf("the page did not load in %s", id)
			}
		}
		return sample{took: time.Since(start)}, err
	}
	inNew := func(ctx context.Context) (_ sample, err error) {
		start := time.Now()
		id, err := create(ctx)
		if err != nil {
			return sample{}, err
		}
		defer r.remove(ctx, &err, id)
		return load(ctx, id, `curl -X PUT "localhost:9222/json/new?$0"`, start)
	}
	inRunning := func(ctx context.Context) (_ sample, err error) {
		id, err := create(ctx)
		if err != nil {
			return sample{}, err
		}
		defer r.remove(ctx, &err, id)
		if err := errors.Join(r.run(ctx, id, "pkill", "-KILL", "chromium"), sleep(ctx, 3*time.Second)); err != nil {
			return sample{}, err
		}
		return load(ctx, id, launchChromium, time.Now())
	}
	_, err := inNew(ctx) // this builds the template
	return []contender{{name: "create, and open a page", take: inNew}, {name: "launch Chromium on it", take: inRunning}}, err
}
