package dataplane

import (
	"net/http"
	"strconv"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/httpserve"
	"example.com/space/engine/internal/sessionwire"
)

// eventForm is the encoding of a stream: server-sent events or raw records.
type eventForm struct {
	mediaType string
	append    func([]byte, engine.Event) ([]byte, error)
	keepAlive []byte
}

func formOf(r *http.Request) eventForm {
	if accepts(r, sessionwire.RawType) {
		return eventForm{sessionwire.RawType, sessionwire.AppendRawEvent, sessionwire.RawKeepAlive()}
	}
	return eventForm{httpserve.EventStreamType, appendServerSent, []byte(httpserve.KeepAliveComment)}
}

// WantsEvents reports whether the request accepts a stream of events in either form.
func WantsEvents(r *http.Request) bool {
	return accepts(r, httpserve.EventStreamType) || accepts(r, sessionwire.RawType)
}

func accepts(r *http.Request, mediaType string) bool {
	return strings.Contains(strings.ToLower(strings.Join(r.Header.Values("Accept"), ",")), mediaType)
}

func appendServerSent(text []byte, event engine.Event) ([]byte, error) {
	var id string
	if event.Type == engine.EventStdout || event.Type == engine.EventStderr || event.Type == engine.EventResyncRequired {
		id = strconv.FormatUint(uint64(event.Seq), 10)
	}
	text, err := sessionwire.AppendEvent(httpserve.AppendEventStart(text, string(event.Type), id), event)
	return append(text, httpserve.EventEnd...), err
}
