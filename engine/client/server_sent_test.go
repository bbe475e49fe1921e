package client

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
)

func buildTexts(t *testing.T, contentType, stream string) (texts []string, _ error) {
	r := newRig(t)
	r.api.HandleFunc("GET /v1/builds/b/events", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = io.WriteString(w, stream)
	})
	for event, err := range r.client.BuildEvents(r.ctx, "b", false) {
		if err != nil {
			return texts, err
		}
		texts = append(texts, event.Text)
	}
	return texts, nil
}

func TestEverySpellingOfAnEventIsRead(t *testing.T) {
	const stream = "\ufeff" + `data: {"text":"a"}` + "\n\n: comment\n\n\nevent: notice\ndata:{\ndata\nretry: 1\ndatabase: x\n" + `data: "text":"b"}` + "\n\n"
	for _, lineEnd := range []string{"\n", "\r\n", "\r"} {
		got, err := buildTexts(t, "text/event-stream", strings.ReplaceAll(stream, "\n", lineEnd))
		if err != nil || !slices.Equal(got, []string{"a", "b"}) {
			t.Errorf("with %q, got %q and %v", lineEnd, got, err)
		}
	}
}

func TestAnUnfinishedEventIsACut(t *testing.T) {
	const whole = "event: notice\n" + `data: {"text":"a"}` + "\n\n"
	for length := 1; length < len(whole); length++ {
		got, err := buildTexts(t, "text/event-stream", whole+whole[:length])
		if !errors.Is(err, ErrUnreachable) || !slices.Equal(got, []string{"a"}) {
			t.Errorf("cut behind %q, got %q and %v", whole[:length], got, err)
		}
	}
}

func TestAWebPageIsNoStream(t *testing.T) {
	r := newRig(t)
	r.api.HandleFunc("GET /v1/events", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>Sign in</html>\n\n") })
	var watching error
	for _, watching = range r.client.Watch(r.ctx, WatchOptions{}) {
	}
	_, building := buildTexts(t, "text/html", "<html>Sign in</html>\n\n")
	_, attaching := r.client.stream(r.ctx, r.client.api(http.MethodGet, "/v1/events"))
	for _, err := range []error{watching, building, attaching} {
		if err == nil || retryable(err) || !strings.Contains(err.Error(), "not from a space engine") {
			t.Errorf("got %v, want a refusal", err)
		}
	}
}
