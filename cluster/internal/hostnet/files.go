package hostnet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/vishvananda/netlink"

	"example.com/space/engine"
)

const (
	pageTimeout  = 5 * time.Second
	largestPage  = 1 << 20
	retryAfter   = 10 * time.Minute
	mostPerIndex = 4
)

// samplePage is a page that every package index of one kind has, with the pattern of its links to files.
type samplePage struct {
	project, page string
	link          *regexp.Regexp
}

// samples are by the name of their tool.
var samples = map[string]samplePage{
	"pip":   {"pip", "/pip/", regexp.MustCompile(`href=["']([^"'#]+\.(?:whl|tar\.gz))[#?"']`)},
	"cargo": {"", "/config.json", regexp.MustCompile(`"dl"\s*:\s*"([^"{]+)`)},
	"npm":   {"npm", "/npm/latest", regexp.MustCompile(`"tarball"\s*:\s*"([^"]+)"`)},
}

// fileHosts returns the other locations that an index serves files from. A failure is reported once, and retried
// only after retryAfter.
func (s *Discovery) fileHosts(ctx context.Context, tool string, index engine.Mirror) ([]engine.Mirror, error) {
	samplePage, isIndex := samples[tool]
	key := "files of " + index.URL
	if last, known := s.cache.get(key); !isIndex || known && (last.Failed.IsZero() || time.Since(last.Failed) < retryAfter) {
		return last.Mirrors, nil
	}
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, index.URL+samplePage.page, nil)
	if err != nil || !hasRoute(request) {
		return nil, err
	}
	page, at, err := fetch(request)
	if err != nil {
		s.cache.put(key, cacheEntry{Failed: time.Now()})
		return nil, err
	}
	files := samplePage.fileLocations(index.URL, at, page)
	s.cache.put(key, cacheEntry{Mirrors: files})
	return files, nil
}

// hasRoute reports whether the request can leave this host, so that an offline host does not wait for DNS.
func hasRoute(request *http.Request) bool {
	if proxy, _ := http.ProxyFromEnvironment(request); proxy != nil || onLoopback(request.URL.String()) {
		return true
	}
	routes, err := netlink.RouteListFiltered(netlink.FAMILY_ALL, &netlink.Route{}, netlink.RT_FILTER_TABLE)
	return err != nil || slices.ContainsFunc(routes, func(route netlink.Route) bool {
		return route.Gw != nil || len(route.MultiPath) > 0 || route.Dst == nil || route.Dst.IP.IsUnspecified()
	})
}

func fetch(request *http.Request) (page string, at *url.URL, err error) {
	response, err := http.DefaultClient.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return "", nil, failed.Err
	} else if err != nil {
		return "", nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusNotFound {
		return "", nil, fmt.Errorf("the server returned HTTP status %d", response.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, largestPage))
	return string(body), response.Request.URL, err
}

// fileLocations returns the folders outside the index that the page's files are in.
func (s samplePage) fileLocations(index string, at *url.URL, page string) []engine.Mirror {
	var found []string
	for _, match := range s.link.FindAllStringSubmatch(page, -1) {
		link, err := at.Parse(match[1])
		// A remote index must not be able to open this host's own ports to sandboxes.
		if err != nil || strings.HasPrefix(link.String(), index+"/") || onLoopback(link.String()) && !onLoopback(index) {
			continue
		}
		// Use the first folder in which the link differs from the index, unless that is the project's own folder.
		folders := strings.Split(link.EscapedPath(), "/")
		place := link.Scheme + "://" + link.Host
		for _, folder := range folders[min(1, len(folders)-1) : len(folders)-1] {
			if folder == s.project && !strings.HasPrefix(index+"/", place+"/"+folder+"/") {
				break
			}
			if place += "/" + folder; !strings.HasPrefix(index+"/", place+"/") {
				break
			}
		}
		found = append(found, place)
	}
	slices.Sort(found)
	found = slices.Compact(found)
	return mirrorsAt(engine.MirrorFiles, found[:min(len(found), mostPerIndex)]...)
}
