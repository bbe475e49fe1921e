// Package describe formats templates and secrets the same way for the commands and the dashboard. Callers must make the
// text safe to print.
package describe

import (
	"cmp"
	"fmt"
	"iter"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"example.com/space/engine"
	"example.com/space/templates"
)

// Digest shortens a digest to a prefix that still identifies a release.
func Digest(digest engine.Digest) string { return fmt.Sprintf("sha256:%.12s", digest.Hex()) }

// Sandbox is a sandbox's name, or else its short id.
func Sandbox(sandbox engine.Sandbox) string {
	if sandbox.Name != nil {
		return *sandbox.Name
	}
	return engine.ShortID(sandbox.ID)
}

// UnbuiltStock names the stock templates that are not among tags.
func UnbuiltStock(tags []engine.Template) []string {
	return slices.DeleteFunc(templates.StockNames(), func(name string) bool {
		return slices.ContainsFunc(tags, func(t engine.Template) bool { return t.Name == name && t.Tag == engine.DefaultTag })
	})
}

// Destinations is a list on one line.
func Destinations(list []engine.Destination) string {
	texts := make([]string, len(list))
	for i, destination := range list {
		texts[i] = destination.String()
	}
	return strings.Join(texts, ", ")
}

// SecretPlaces says where in a request a secret goes.
func SecretPlaces(secret engine.Secret) string {
	var places []string
	add := func(applies bool, text string) {
		if applies {
			places = append(places, text)
		}
	}
	add(secret.Header != "", secret.Header+": "+secret.Format)
	add(secret.In.Query != "", "(query "+secret.In.Query+")")
	add(secret.In.Form != "", "(form "+secret.In.Form+")")
	add(secret.In.Path, "(path)")
	add(secret.In.AWSSigV4, "(AWS SigV4)")
	return strings.Join(places, " ")
}

// Limit names the limit at which a process was killed, if any.
func Limit(p engine.Process) string {
	switch {
	case p.ExitStatus == engine.ExitTimedOut:
		return "timed out"
	case p.ExitReason == engine.ReasonOutOfMemory:
		return "out of memory"
	default:
		return ""
	}
}

// AuditResult says whether a secret was used, or the cause of its refusal.
func AuditResult(r engine.SecretAuditRecord) string {
	if r.Refusal == "" {
		return "used"
	}
	cause, _, _ := strings.Cut(r.Refusal, ": ")
	return "refused: " + cause
}

// AuditUsers names the creator of a record's sandbox or build, and then the other users who had access to it.
func AuditUsers(r engine.SecretAuditRecord) string {
	users := string(cmp.Or(r.User, "-"))
	for _, other := range r.OtherUsers {
		users += "," + string(other)
	}
	return users
}

// Request is where a guest wanted to go. A lookup has no port, and a connection no method.
func Request(method, host string, port uint16, path string) string {
	if port != 0 {
		host = net.JoinHostPort(host, strconv.Itoa(int(port)))
	}
	if method == "" {
		return host + path
	}
	return method + " " + host + path
}

// Bytes formats a size in binary units.
func Bytes(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

// HasReason reports whether one of a sandbox's conditions has the reason.
func HasReason(sandbox engine.Sandbox, reason string) bool {
	return slices.ContainsFunc(sandbox.Conditions, func(c engine.Condition) bool { return c.Reason == reason })
}

// PatchLine is a kind of line in a unified diff.
type PatchLine int

// The kinds of PatchLine.
const (
	PatchContext PatchLine = iota
	PatchHeader
	PatchHunk
	PatchAdded
	PatchRemoved
)

// PatchLines yields the lines of a unified diff, without their line feeds.
func PatchLines(patch string) iter.Seq2[PatchLine, string] {
	return func(yield func(PatchLine, string) bool) {
		inHunks := false
		for line := range strings.Lines(patch) {
			kind := PatchHeader
			if inHunks = strings.HasPrefix(line, "@@") || inHunks && !strings.HasPrefix(line, "diff "); inHunks {
				kind = map[byte]PatchLine{'@': PatchHunk, '+': PatchAdded, '-': PatchRemoved}[line[0]]
			}
			if !yield(kind, strings.TrimSuffix(line, "\n")) {
				return
			}
		}
	}
}
