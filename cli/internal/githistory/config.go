package githistory

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// settings is git's configuration, by keys such as "remote.origin.url".
type settings map[string]string

func (r *Repository) settings(ctx context.Context) (settings, error) {
	listed, err := r.git.text(ctx, "config", "--list", "-z")
	all := settings{}
	for _, entry := range records(listed, "\x00") {
		key, value, hasValue := strings.Cut(entry, "\n")
		if !hasValue {
			value = "true"
		}
		// The last value wins, except that git fetches from a remote's first URL.
		if _, seen := all[key]; !seen || !strings.HasSuffix(key, ".url") {
			all[key] = value
		}
	}
	return all, err
}

// names lists the subsections of section that set variable.
func (s settings) names(section, variable string) []string {
	var names []string
	for key := range s {
		if inSection, name, isVariable := splitKey(key); inSection == section && isVariable == variable && name != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func splitKey(key string) (section, name, variable string) {
	section, rest, _ := strings.Cut(key, ".")
	dot := strings.LastIndex(rest, ".")
	return section, rest[:max(dot, 0)], rest[dot+1:]
}

// forSandbox picks the few settings that may leave the host.
func (s settings) forSandbox(objectFormat string) settings {
	picked := settings{"core.repositoryformatversion": "0", "core.bare": "false"}
	if objectFormat != "sha1" {
		picked["core.repositoryformatversion"], picked["extensions.objectformat"] = "1", objectFormat
	}
	pick := func(keys ...string) {
		for _, key := range keys {
			if value, set := s[key]; set {
				picked[key] = value
			}
		}
	}
	pick("user.name", "user.email")
	pick("core.autocrlf", "core.eol", "core.filemode", "core.symlinks") // these decide whether a file counts as changed
	for _, remote := range s.names("remote", "url") {
		key := "remote." + remote
		if address, ok := publicURL(s[key+".url"]); ok {
			picked[key+".url"], picked[key+".fetch"] = address, "+refs/heads/*:refs/remotes/"+remote+"/*"
			pick(key+".promisor", key+".partialclonefilter")
		}
	}
	for _, submodule := range s.names("submodule", "url") {
		key := "submodule." + submodule
		if address, ok := publicURL(s[key+".url"]); ok {
			picked[key+".url"] = address
		}
		picked[key+".active"] = cmp.Or(s[key+".active"], "true")
	}
	for _, branch := range s.names("branch", "remote") {
		// A branch's remote may be a URL, with a password in it.
		key := "branch." + branch
		if remote := s[key+".remote"]; remote == "." || picked["remote."+remote+".url"] != "" {
			pick(key+".remote", key+".merge")
		}
	}
	return picked
}

// filters returns the names of the filters that rewrite files on their way into a commit, each with a command that does nothing.
func (s settings) filters() settings {
	filters := settings{}
	for _, name := range slices.Concat(s.names("filter", "clean"), s.names("filter", "process")) {
		filters["filter."+name+".clean"] = "cat"
	}
	return filters
}

var configEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// file is the settings as git reads them.
func (s settings) file() string {
	var text strings.Builder
	var current string
	for _, key := range slices.Sorted(maps.Keys(s)) {
		section, name, variable := splitKey(key)
		if name != "" {
			section += ` "` + configEscapes.Replace(name) + `"`
		}
		if section != current {
			fmt.Fprintf(&text, "[%s]\n", section)
			current = section
		}
		fmt.Fprintf(&text, "\t%s = \"%s\"\n", variable, configEscapes.Replace(s[key]))
	}
	return text.String()
}

var scpAddress = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([\w.-]+@)?\w[\w.-]*:[\w.~/+-]+$`) })

// publicURL is a remote's address without what could be a credential. Folders of the host and helpers' addresses have none.
func publicURL(address string) (string, bool) {
	if !strings.Contains(address, "://") {
		return address, scpAddress().MatchString(address)
	}
	parsed, err := url.Parse(address)
	// An @ further on is the end of a password with a slash or the like in it.
	if err != nil || parsed.Host == "" || strings.Contains(parsed.Path+parsed.RawQuery+parsed.Fragment, "@") {
		return "", false
	}
	public := url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: parsed.Path, RawPath: parsed.RawPath}
	switch parsed.Scheme {
	case "http", "https", "git": // a token often stands in for the user's name
	case "ssh", "git+ssh":
		if parsed.User != nil {
			public.User = url.User(parsed.User.Username())
		}
	default:
		return "", false
	}
	return public.String(), true
}
