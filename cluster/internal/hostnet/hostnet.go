// Package hostnet learns how this host reaches the network, so that sandboxes can do the same.
package hostnet

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	"example.com/space/cluster/internal/home"
	"example.com/space/engine"
	"example.com/space/engine/lib/onlink"
)

const loopback = "127.0.0.1"

// Discovery asks the host's package managers for their mirrors. They are slow to start, so it runs in the background.
type Discovery struct {
	user    home.User
	cache   *cache
	running sync.WaitGroup
	answers []answer
}

// answer has its mirrors in the order in which the tool tries them.
type answer struct {
	mirrors []engine.Mirror
	notices []string
}

// Discover starts the queries. It leaves no files.
func Discover(ctx context.Context, user home.User, cacheDir string) *Discovery {
	s := &Discovery{user: user, cache: openCache(cacheDir)}
	tools := []tool{
		{"apt", aptSources, s.askApt}, {"pip", pipSources, s.askPip}, {"npm", npmSources, s.askNPM}, {"go", goSources, s.askGo},
		{"yarn", yarnSources, s.askYarn}, {"cargo", cargoSources, s.askCargo}, {"maven", mavenSources, s.askMaven}, {"conda", condaSources, s.askConda},
	}
	s.answers = make([]answer, len(tools))
	for i, t := range tools {
		s.running.Go(func() { s.answers[i] = s.queryTool(ctx, t) })
	}
	return s
}

// Finish returns the settings for the record's engine, and what the user should know of them. Base is the mirrors that
// the base template names.
func (s *Discovery) Finish(record home.Record, base []engine.Mirror) (network engine.HostNetwork, notices []string, err error) {
	s.running.Wait()
	s.cache.save(s.user)
	direct := record.Mode == engine.ModeDirect
	network, notices = Proxies(!direct)
	switch record.Mode {
	case engine.ModeDirect:
		network.HostAddress = loopback
	case engine.ModeKind:
		network.HostAddress, notices = record.Kind.HostAddress, nil // Kind's plan has already warned about the proxies
		if network.LocalNetworks, err = LocalNetworks(); err != nil {
			return network, nil, err
		}
	}
	if own, _ := onlink.Read(); record.Mode != engine.ModeKubernetes && slices.ContainsFunc(own.Own, engine.FakeIPRange.Overlaps) {
		notices = append(notices, "This host seems to have a proxy that resolves every name to "+engine.FakeIPRange.String()+
			". Sandboxes can use it. Only that proxy can tell whether a name leads to a private address.")
	}
	if network.CABundle, err = trustedCAs(); err != nil {
		return network, nil, err
	}
	for _, answer := range append(s.answers, answer{mirrors: base}) {
		notices = append(notices, answer.notices...)
		for _, mirror := range answer.mirrors {
			if shared, err := forGuests(mirror, direct); err != nil {
				notices = append(notices, err.Error())
			} else {
				network.Mirrors = add(network.Mirrors, shared)
			}
		}
	}
	slices.SortStableFunc(network.Mirrors, func(a, b engine.Mirror) int { return cmp.Compare(a.Use, b.Use) })
	return network, notices, nil
}

// add drops repeats. Guests are pointed at the first Debian mirror, and may read from later ones.
func add(mirrors []engine.Mirror, mirror engine.Mirror) []engine.Mirror {
	isDebian := mirror.Use == engine.MirrorDebian || mirror.Use == engine.MirrorDebianSecurity
	if isDebian && !slices.Contains(mirrors, mirror) &&
		slices.ContainsFunc(mirrors, func(m engine.Mirror) bool { return m.Use == mirror.Use }) {
		mirror.Use = engine.MirrorApt
	}
	repeats := func(m engine.Mirror) bool {
		return m.URL == mirror.URL && (m.Use == mirror.Use || mirror.Use == engine.MirrorApt)
	}
	if slices.ContainsFunc(mirrors, repeats) {
		return mirrors
	}
	return append(mirrors, mirror)
}

// mirrorsAt keeps the web addresses among texts, less their credentials and queries.
func mirrorsAt(use engine.MirrorUse, texts ...string) (mirrors []engine.Mirror) {
	for _, text := range texts {
		if at, err := url.Parse(strings.TrimSpace(text)); err == nil && (at.Scheme == "http" || at.Scheme == "https") &&
			at.Hostname() != "" {
			bare := url.URL{Scheme: at.Scheme, Host: at.Host, Path: at.Path, RawPath: at.RawPath}
			mirrors = append(mirrors, engine.Mirror{Use: use, URL: strings.TrimRight(bare.String(), "/")})
		}
	}
	return mirrors
}

// forGuests renames a mirror on the host's loopback. Its certificate would not fit that name, and no pod could reach it.
func forGuests(mirror engine.Mirror, direct bool) (engine.Mirror, error) {
	at, err := url.Parse(mirror.URL)
	if err != nil || !onLoopback(mirror.URL) {
		return mirror, err
	}
	if !direct || at.Scheme != "http" || at.Hostname() != loopback && at.Hostname() != "localhost" {
		return mirror, fmt.Errorf("sandboxes cannot use the %s mirror at %s: "+
			"the only loopback address that they can reach is http://%s, and only in direct mode",
			mirror.Use, mirror.URL, loopback)
	}
	at.Host = engine.HostName + ":" + cmp.Or(at.Port(), "80")
	return engine.Mirror{Use: mirror.Use, URL: at.String()}, nil
}
