//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	h "example.com/space/e2e/internal/harness"
	"example.com/space/e2e/internal/mocknet"
	"example.com/space/engine"
)

func (g *guard) remedy(t *testing.T) {
	site := g.net.Site("wanted")
	g.allow(t)
	follower := h.Start(t, g.Command("net", "log", g.box.ID, "-f"))
	page := g.refused(t, curl+site.URL(), "the default")
	g.untouched(t, site)
	follower.Expect(site.Name)

	cli := g.Command()
	pasted := exec.Command("sh", "-c", `space() { "$0" "$@"; }; `+regexp.MustCompile("space net allow .*").FindString(page), cli.Path)
	pasted.Env = cli.Env
	h.Start(t, pasted).Wait().OK()
	g.greets(t, site, curl+site.URL()+"/page?hidden")
	follower.Expect("/page")
	h.Contains(t, g.Must(t, "net", "show", g.box.ID), site.Name)

	var decisions []string
	for _, d := range jsonLines[engine.NetworkDecision](t, g.Must(t, "net", "log", g.box.ID, "--json")) {
		if d.Host == site.Name {
			decisions = append(decisions, fmt.Sprintf("%s %d %s%s", d.Action, d.Port, d.Method, d.Path))
		}
	}
	h.Equal(t, "the log", decisions, []string{"deny 443 ", "allow 443 GET/page"})
}

// download starts a download that has no end, and closes ended when the site loses its client.
func (g *guard) download(t *testing.T, site *mocknet.Site) (client *h.Process, next chan string, ended chan struct{}) {
	t.Helper()
	next, ended = make(chan string, 1), make(chan struct{})
	site.HandleFunc("/endless", func(w http.ResponseWriter, r *http.Request) {
		defer close(ended)
		for {
			select {
			case line := <-next:
				fmt.Fprintln(w, line)
				_ = http.NewResponseController(w).Flush() // a failure ends the context
			case <-r.Context().Done():
				return
			}
		}
	})
	client = h.Start(t, g.Command("exec", g.box.ID, "-u", "root", "--", "curl", "-sSN", site.URL()+"/endless"))
	next <- "before"
	client.Expect("before")
	return client, next, ended
}

func (g *guard) revocation(t *testing.T) {
	for _, preset := range []engine.NetworkPreset{engine.NetworkNone, engine.NetworkOpen} { // inspected, then relayed
		denied, kept := g.net.Site("denied"), g.net.Site("kept")
		g.setPolicy(t, preset, denied.Name, kept.Name)
		cut, toCut, ended := g.download(t, denied)
		survivor, toSurvivor, _ := g.download(t, kept)

		g.Must(t, "net", "deny", g.box.ID, denied.Name)
		toCut <- "after"
		toSurvivor <- "after"
		if result := cut.Wait(); result.Code == 0 || result.Stdout != "before\n" {
			t.Errorf("the download was not cut: %s", result)
		}
		select {
		case <-ended:
		case <-time.After(h.Patience):
			t.Error("the site's end of the connection stayed open")
		}
		survivor.Expect("after")
		g.refused(t, curl+denied.URL(), "deny "+denied.Name)
		h.Equal(t, "requests to the denied site", len(denied.Requests()), 1)
	}
}

func (g *guard) killedEngine(t *testing.T) {
	h.Direct(t)
	allowed, other := g.net.Site("allowed"), g.net.Site("other")
	g.allow(t, allowed.Name)
	remembered := g.root(t, lookUp, allowed.Name).OK()
	// The command sends requests before, during and after the outage.
	prober := h.Start(t, g.Command("exec", g.box.ID, "-u", "root", "--", "sh", "-c",
		"until [ -e /tmp/stop ]; do "+curl+"http://"+other.Address().String()+" 2>&1; sleep 0.1; done"))
	prober.Expect("[403]")

	host := g.Host(t)
	vmm := host.VMM(g.box)
	host.Kill(host.EnginePID())
	g.up(t)
	h.Equal(t, "the VMM's pid", host.VMM(g.box), vmm)
	g.refused(t, curl+other.URL())
	g.greets(t, allowed, curl+"--connect-to ::"+remembered+": "+allowed.URL())
	g.root(t, "touch /tmp/stop").OK()
	h.Equal(t, "the prober got through", strings.Contains(prober.Wait().OK(), "[200]"), false)
	g.untouched(t, other)
}
