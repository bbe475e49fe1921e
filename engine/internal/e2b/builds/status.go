package builds

import (
	"cmp"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
)

type buildStatus string

const (
	statusWaiting  buildStatus = "waiting"
	statusBuilding buildStatus = "building"
	statusReady    buildStatus = "ready"
	statusError    buildStatus = "error"
)

type statusReply struct {
	TemplateID string      `json:"templateID"`
	BuildID    buildID     `json:"buildID"`
	Status     buildStatus `json:"status"`
	Logs       []string    `json:"logs"`
	LogEntries []logEntry  `json:"logEntries"`
	Reason     *reason     `json:"reason,omitempty"`
}

func (s server) status(c *edge.Call) error {
	r, err := s.recordInPath(c)
	if err != nil {
		return err
	}
	reply := statusReply{TemplateID: IDOf(r.Name), BuildID: buildID(r.item.Name), Status: statusBuilding, Logs: []string{}}
	j := journal{outline: r.Outline}
	if r.Native != "" {
		log, err := s.Builds.OpenLog(c, c.Caller, r.Native, false)
		if err != nil {
			return err
		}
		defer log.Close()
		if err := log.Relay(c, 0, func(event engine.BuildEvent) error { j.add(event); return nil }); err != nil {
			return err
		}
	}
	switch {
	case r.Failure != nil:
		reply.Status, reply.Reason = statusError, r.Failure
	case r.Native == "":
		reply.Status = statusWaiting
	case j.ended == nil:
	case j.ended.State == engine.BuildSucceeded:
		reply.Status = statusReady
	default:
		// A start that failed records why, and then cancels the build.
		if r, err = s.recordInPath(c); err != nil {
			return err
		}
		reply.Status, reply.Reason = statusError, cmp.Or(r.Failure, r.Outline.reasonOf(*j.ended, *j.ended.EndedAt))
	}
	if reply.LogEntries, err = window(j.entries, c.R.URL.Query()); err != nil {
		return err
	}
	for _, entry := range reply.LogEntries {
		reply.Logs = append(reply.Logs, entry.Message)
	}
	return c.Reply(http.StatusOK, reply)
}

// window has no limit by default, since older SDKs stop at the first reply of a build that has ended.
func window(entries []logEntry, query url.Values) ([]logEntry, error) {
	offset, offsetErr := strconv.ParseUint(cmp.Or(query.Get("logsOffset"), "0"), 10, 31)
	limit, limitErr := strconv.ParseUint(cmp.Or(query.Get("limit"), strconv.Itoa(math.MaxInt32)), 10, 31)
	least := slices.Index(levels, cmp.Or(level(query.Get("level")), levelDebug))
	if offsetErr != nil || limitErr != nil || least < 0 {
		return nil, invalid("logsOffset and limit are numbers from 0, and level is debug, info, warn or error")
	}
	entries = slices.DeleteFunc(entries, func(entry logEntry) bool { return slices.Index(levels, entry.Level) < least })
	entries = entries[min(int(offset), len(entries)):]
	return append([]logEntry{}, entries[:min(int(limit), len(entries))]...), nil
}
