package dataplane

import (
	"net/http"
	"strconv"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/sessionwire"
)

const eventStreamType = "text/event-stream"

// eventForm is how a stream spells its events.
type eventForm struct {
	mediaType string
	append    func([]byte, engine.Event) ([]byte, error)
	keepAlive []byte
}

func formOf(r *http.Request) eventForm {
	if accepts(r, sessionwire.RawType) {
		return eventForm{sessionwire.RawType, sessionwire.AppendRawEvent, sessionwire.RawKeepAlive()}
	}
	return eventForm{eventStreamType, appendServerSent, []byte(": keep-alive\n\n")}
}

// WantsEvents reports whether the request accepts a stream of events in either form.
func WantsEvents(r *http.Request) bool {
	return accepts(r, eventStreamType) || accepts(r, sessionwire.RawType)
}

func accepts(r *http.Request, mediaType string) bool {
	return strings.Contains(strings.ToLower(strings.Join(r.Header.Values("Accept"), ",")), mediaType)
}

func appendServerSent(text []byte, event engine.Event) ([]byte, error) {
	text = append(append(text, "event: "...), event.Type...)
	if event.Type == engine.EventStdout || event.Type == engine.EventStderr || event.Type == engine.EventResyncRequired {
		text = strconv.AppendUint(append(text, "\nid: "...), uint64(event.Seq), 10)
	}
	text, err := sessionwire.AppendEvent(append(text, "\ndata: "...), event)
	return append(text, "\n\n"...), err
}
