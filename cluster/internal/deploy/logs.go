package deploy

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"example.com/space/cluster/internal/step"
	"example.com/space/engine/lib/termtext"
)

// longestLine is where a line of a log is split.
const longestLine = 64 << 10

type logLine struct {
	at   time.Time
	text string // printable
}

// Logs writes the last tail lines of every pod, or all of them if tail is negative, each after its pod's name. With
// follow it goes on until ctx ends, and takes in new pods and restarted containers.
func (c *Cluster) Logs(ctx context.Context, follow bool, tail int, w io.Writer) error {
	pods, err := list[pod](ctx, c, kindPod, engineObjects())
	if err != nil {
		return err
	}
	if follow {
		return c.follow(ctx, pods, tail, w)
	}
	var lines []logLine
	var failures error
	for _, pod := range slices.DeleteFunc(pods, func(p pod) bool { return p.container().ContainerID == "" }) {
		err := c.readLog(ctx, pod.Metadata.Name, logQuery(false, tail), func(line logLine) {
			lines = append(lines, logLine{line.at, pod.logPrefix() + line.text})
		})
		if err != nil && !apierrors.IsNotFound(err) {
			failures = errors.Join(failures, fmt.Errorf("read the log of %s: %w", pod.Metadata.Name, err))
		}
	}
	slices.SortStableFunc(lines, func(a, b logLine) int { return a.at.Compare(b.at) })
	for _, line := range lines {
		if _, err := fmt.Fprintln(w, line.text); err != nil {
			return err
		}
	}
	return failures
}

func (p pod) logPrefix() string {
	name := strings.TrimPrefix(p.Metadata.Name, "space-")
	if p.Metadata.Labels[nameLabel] == Worker.objectName() {
		name = string(Worker) + "@" + p.Spec.NodeName
	}
	return "[" + termtext.Line(name) + "] "
}

// logStream is how far one pod's log has been followed.
type logStream struct {
	open sync.Mutex // held while it is read; guards last
	last time.Time
}

func (c *Cluster) follow(parent context.Context, pods []pod, tail int, w io.Writer) error {
	var readers sync.WaitGroup
	defer readers.Wait()
	ctx, stop := context.WithCancelCause(parent)
	defer stop(nil)
	var writing sync.Mutex
	write := func(line string) {
		writing.Lock()
		defer writing.Unlock()
		if _, err := fmt.Fprintln(w, line); err != nil {
			stop(err)
		}
	}
	streams, since := map[string]*logStream{}, time.Time{}
	err := step.Poll(ctx, time.Second, func() (bool, error) {
		for _, pod := range pods {
			if streams[pod.Metadata.UID] == nil {
				streams[pod.Metadata.UID] = &logStream{last: since}
			}
			stream, query := streams[pod.Metadata.UID], logQuery(true, tail)
			if pod.container().ContainerID != "" && stream.open.TryLock() {
				readers.Go(func() { c.resume(ctx, pod, stream, query, write) })
			}
		}
		since = time.Unix(0, 0)                               // later pods are shown from their start
		pods, _ = list[pod](ctx, c, kindPod, engineObjects()) // a failure is tried again
		return false, nil
	})
	if parent.Err() != nil {
		return nil
	}
	return err
}

// resume reads on from a stream's last line until its container ends or the connection breaks.
func (c *Cluster) resume(ctx context.Context, p pod, stream *logStream, query url.Values, write func(string)) {
	defer stream.open.Unlock()
	shown := stream.last
	if !shown.IsZero() {
		query.Del("tailLines")
		query.Set("sinceTime", shown.UTC().Format(time.RFC3339))
	}
	_ = c.readLog(ctx, p.Metadata.Name, query, func(line logLine) {
		if line.at.After(shown) {
			stream.last = line.at
			write(p.logPrefix() + line.text)
		}
	})
}

func logQuery(follow bool, tail int) url.Values {
	query := url.Values{"follow": {strconv.FormatBool(follow)}, "timestamps": {"true"}}
	if tail >= 0 {
		query.Set("tailLines", strconv.Itoa(tail))
	}
	return query
}

func (c *Cluster) readLog(ctx context.Context, podName string, query url.Values, emit func(logLine)) error {
	request := failFast{c.client}.Get().AbsPath("api/v1/namespaces", c.namespace, "pods", podName, "log").SetHeader("Accept", "*/*")
	for name := range query {
		request.Param(name, query.Get(name))
	}
	body, err := request.Stream(withoutLogging(ctx))
	if err != nil {
		return c.describe(err)
	}
	defer body.Close()
	reader := bufio.NewReaderSize(body, longestLine)
	var line logLine
	for continued := false; ; {
		raw, more, err := reader.ReadLine()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		text := string(raw)
		stamp, rest, _ := strings.Cut(text, " ")
		if at, err := time.Parse(time.RFC3339Nano, stamp); err == nil && !continued {
			line.at, text = at, rest
		}
		line.text, continued = termtext.Line(text), more // a worker's log may quote a guest
		emit(line)
	}
}
