package dataplane

import (
	"net/http"
	"reflect"
	"slices"
	"strings"

	"example.com/space/engine"
	"example.com/space/engine/internal/httpserve"
	"example.com/space/engine/internal/sessionwire"
)

// handler serves an endpoint. It returns an error only if it has not started the response.
type handler func(*Server, http.ResponseWriter, *http.Request) error

// endpoint is a route, for both the mux and the OpenAPI document.
type endpoint struct {
	id, method, path string
	summary, doc     string
	params           []param
	// A socket's request and reply are its frames.
	socket bool
	// The query and the reply of a proxied route belong to a service in the sandbox.
	proxied        bool
	request, reply content
	serve          handler
}

// content describes a body. Without a schema it is raw bytes.
type content struct {
	mediaType string
	schema    reflect.Type
}

const (
	jsonType  = "application/json"
	bytesType = "application/octet-stream"
	tarType   = "application/x-tar"

	sessionPath = "/v1/sessions/{session_id}"
	filesPath   = sessionPath + "/files"
	proxyPath   = sessionPath + "/http"
)

func jsonOf[T any]() content { return content{jsonType, reflect.TypeFor[T]()} }

func fileParams(more ...param) []param { return append([]param{pathParam, userParam}, more...) }

func endpoints() []endpoint {
	return slices.Concat(processAndFileEndpoints(), batchEndpoints(), updateEndpoints(), portEndpoints())
}

func portEndpoints() []endpoint {
	all := []endpoint{{
		id: "tunnelPort", method: http.MethodGet, path: sessionPath + "/tunnel", serve: (*Server).tunnel,
		summary: "Open a TCP connection to a port",
		doc:     `A WebSocket of binary messages. Each side ends its direction with the text message "eof". A closed port is a 502.`,
		params:  []param{portTokenParam},
		socket:  true, request: content{mediaType: bytesType}, reply: content{mediaType: bytesType},
	}}
	for _, method := range []string{"Get", "Head", "Post", "Put", "Patch", "Delete", "Options"} {
		all = append(all, endpoint{
			id: "proxy" + method, method: strings.ToUpper(method), path: proxyPath + "/{service_path}", serve: (*Server).proxy,
			summary: "Send a request to an HTTP service on a port",
			doc: "Bodies stream both ways, and a WebSocket upgrade is passed on. " +
				"The status is the service's, or 502 for a closed port.",
			params:  []param{servicePathParam, portTokenParam},
			proxied: true, reply: content{mediaType: "*/*"},
		})
	}
	return all
}

// pattern is the path in the syntax of http.ServeMux.
func (e endpoint) pattern() string {
	if e.proxied {
		return strings.TrimSuffix(e.path, "}") + "...}"
	}
	return e.path
}

func processAndFileEndpoints() []endpoint {
	return []endpoint{{
		id: "streamSessionEvents", method: http.MethodGet, path: sessionPath + "/events", serve: (*Server).streamEvents,
		summary: "Stream a process's events",
		doc: "Starts the process if it is pending. Each event's name equals the type in its one line of JSON. " +
			"The body ends after the closed event. A disconnect does not end the process. " +
			"With Accept: " + sessionwire.RawType + ", the events are binary records.",
		params: []param{lastEventParam, followOutputParam},
		reply:  content{httpserve.EventStreamType, reflect.TypeFor[engine.Event]()},
	}, {
		id: "attachSession", method: http.MethodGet, path: sessionPath + "/attach", serve: (*Server).attachSocket,
		summary: "Attach to a process with input",
		doc: "A WebSocket of JSON text frames: the client sends Frame, and the server sends Event. " +
			"The first frame is attach, with the session's token. An error with a seq refuses that frame alone. " +
			"With the subprotocol " + sessionwire.RawProtocol + ", events are binary records, and input may be sent as binary records too.",
		socket: true, request: jsonOf[engine.Frame](), reply: jsonOf[engine.Event](),
	}, {
		id: "readFile", method: http.MethodGet, path: filesPath, serve: onFile(fileCall.read),
		summary: "Download a file", doc: "A failure midway aborts the connection.",
		params: fileParams(), reply: content{mediaType: bytesType},
	}, {
		id: "writeFile", method: http.MethodPut, path: filesPath, serve: onFile(fileCall.write),
		summary: "Upload a file", doc: "Creates missing parent folders. An existing file is replaced only after the whole body has arrived.",
		params: fileParams(modeParam), request: content{mediaType: bytesType}, reply: jsonOf[engine.FileInfo](),
	}, {
		id: "removeFile", method: http.MethodDelete, path: filesPath, serve: onFile(fileCall.remove),
		summary: "Remove a file or folder",
		params:  fileParams(recursiveParam), reply: jsonOf[dataPlaneOK](),
	}, {
		id: "statFile", method: http.MethodGet, path: filesPath + "/stat", serve: onFile(fileCall.stat),
		summary: "Describe a file",
		params:  fileParams(followLinkParam), reply: jsonOf[engine.FileInfo](),
	}, {
		id: "listFiles", method: http.MethodGet, path: filesPath + "/list", serve: onFile(fileCall.list),
		summary: "List a folder, by name",
		params:  fileParams(limitParam, cursorParam), reply: jsonOf[engine.Page[engine.FileInfo]](),
	}, {
		id: "watchFiles", method: http.MethodGet, path: filesPath + "/watch", serve: onFile(fileCall.watch),
		summary: "Stream the changes in a folder",
		doc: "The watch has begun when the headers arrive. Each line is an event, or empty to keep the connection alive. " +
			"The last line is an error.",
		params: fileParams(watchBelowParam), reply: content{linesType, reflect.TypeFor[engine.FileEvent]()},
	}, {
		id: "makeDirectory", method: http.MethodPost, path: filesPath + "/mkdir", serve: onFile(fileCall.makeDir),
		summary: "Create a folder and its parents",
		params:  fileParams(), reply: jsonOf[engine.FileInfo](),
	}, {
		id: "moveFile", method: http.MethodPost, path: filesPath + "/move", serve: onFile(fileCall.move),
		summary: "Rename a file or folder",
		params:  fileParams(toParam), reply: jsonOf[dataPlaneOK](),
	}, {
		id: "readArchive", method: http.MethodGet, path: filesPath + "/archive", serve: onFile(fileCall.readArchive),
		summary: "Download a file or folder as a tar",
		doc: `Entries are rooted at the path's base name. A path that ends in "/." gives a folder's contents. ` +
			`A failure midway aborts the connection.`,
		params: fileParams(preserveOutParam), reply: content{mediaType: tarType},
	}, {
		id: "writeArchive", method: http.MethodPut, path: filesPath + "/archive", serve: onFile(fileCall.writeArchive),
		summary: "Unpack a tar into a folder", doc: "Creates the folder if it is missing.",
		params: fileParams(preserveInParam), request: content{mediaType: tarType}, reply: jsonOf[archiveWritten](),
	}}
}
