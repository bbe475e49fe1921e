package cli

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"

	"example.com/space/cli/internal/recordtest"
	"example.com/space/engine"
)

const (
	asSpace     = "SPACE_TEST_AS_SPACE"
	mockSandbox = engine.SandboxID("sbx_01900000-0000-7000-8000-000000000001")
	mockProcess = engine.ProcessID("proc_01900000-0000-7000-8000-000000000002")
	sandboxURL  = "/v1/sandboxes/" + string(mockSandbox)
)

var mockTemplate = engine.Template{
	Name: "app", Tag: "latest", Digest: engine.DigestFromSum(make([]byte, 32)),
	Manifest: engine.Manifest{Architecture: engine.Architecture, Config: engine.ImageConfig{
		Entrypoint: []string{"serve"}, Cmd: []string{"--port", "80"}, Env: map[string]string{"A": "b"}, User: "web",
	}},
}

// TestMain lets this binary stand in for space, so that tests have real signals, pipes and terminals.
func TestMain(m *testing.M) {
	if os.Getenv(asSpace) != "" {
		os.Exit(Main(os.Args[1:]))
	}
	os.Exit(m.Run())
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

// mockEngine has one sandbox, "dev", with one process. That writes output, echoes input and sizes,
// and exits with exitCode if one is set, at the end of its input, or on a signal.
type mockEngine struct {
	*http.ServeMux
	t        *testing.T
	url      string
	output   []engine.Event
	exitCode *int
	signals  chan engine.Signal
	deletion engine.OperationRef

	mu       sync.Mutex
	requests []string
	create   engine.CreateSandbox
	command  engine.CreateCommand
}

func reply[T any](value T) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(value) }
}

func page[T any](items ...T) http.HandlerFunc {
	return reply(engine.Page[T]{Data: append([]T{}, items...)})
}

func chunk(stream engine.EventType, text string) engine.Event {
	return engine.Event{Type: stream, Data: []byte(text)}
}

func newMockEngine(t *testing.T, exitCode *int, output ...engine.Event) *mockEngine {
	m := &mockEngine{ServeMux: http.NewServeMux(), t: t, output: output, exitCode: exitCode, signals: make(chan engine.Signal, 8)}
	done := engine.OperationRef{OperationID: "op_1", SandboxID: mockSandbox, Operation: &engine.Operation{State: engine.OpSucceeded}}
	session := engine.Command{SandboxID: mockSandbox, ProcessID: mockProcess, Attach: engine.Attach{URL: "/socket", EventsURL: "/events", Token: "t"}}
	process := sandboxURL + "/processes/" + string(mockProcess)
	m.HandleFunc("GET /v1/sandboxes", func(w http.ResponseWriter, r *http.Request) {
		if ref := r.FormValue("ref"); ref != "" && ref != "dev" {
			page[engine.Sandbox]()(w, r)
		} else {
			page(engine.Sandbox{ID: mockSandbox, Name: new("dev"), Template: new("\x1b[2J")})(w, r)
		}
	})
	m.HandleFunc("POST /v1/sandboxes", func(w http.ResponseWriter, r *http.Request) {
		m.locked(func() { _ = json.NewDecoder(r.Body).Decode(&m.create) })
		reply(done)(w, r)
	})
	m.HandleFunc("POST "+sandboxURL+"/commands", func(w http.ResponseWriter, r *http.Request) {
		m.locked(func() { _ = json.NewDecoder(r.Body).Decode(&m.command) })
		if strings.Contains(r.Header.Get("Accept"), recordtest.MediaType) {
			m.serveEvents(w, r, engine.Event{Type: engine.EventCommand, Command: &session})
		} else {
			reply(session)(w, r)
		}
	})
	m.HandleFunc("POST "+process+":signal", func(_ http.ResponseWriter, r *http.Request) {
		var body struct{ Signal engine.Signal }
		_ = json.NewDecoder(r.Body).Decode(&body)
		m.signals <- body.Signal
	})
	m.HandleFunc("GET /v1/templates", func(w http.ResponseWriter, r *http.Request) {
		if ref := r.FormValue("ref"); ref != "" && ref != mockTemplate.Name {
			page[engine.Template]()(w, r)
		} else {
			page(mockTemplate)(w, r)
		}
	})
	m.deletion = done
	m.Handle("DELETE "+sandboxURL, reply(&m.deletion))
	m.Handle("POST "+process+":attach", reply(session))
	m.Handle("GET "+sandboxURL+"/processes", page(engine.Process{ID: mockProcess, PID: 42, State: engine.ProcessRunning, Terminal: true}))
	m.HandleFunc("GET /events", func(w http.ResponseWriter, r *http.Request) { m.serveEvents(w, r) })
	m.HandleFunc("GET /socket", m.serveSocket)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.locked(func() {
			m.requests = append(m.requests, r.Method+" "+strings.Replace(r.URL.RequestURI(), sandboxURL, "S", 1))
		})
		m.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

func (m *mockEngine) locked(work func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	work()
}

func (m *mockEngine) history() (requests string) {
	m.locked(func() { requests = strings.Join(m.requests, ", ") })
	return requests
}

func (m *mockEngine) begin(send func(engine.Event), after engine.Seq) {
	send(engine.Event{Type: engine.EventAttached})
	send(engine.Event{Type: engine.EventProcessStarted})
	for i, event := range m.output {
		if event.Seq = engine.Seq(i + 1); event.Seq > after {
			send(event)
		}
	}
}

func end(send func(engine.Event), code int) {
	send(engine.Event{Type: engine.EventProcessExited, ExitCode: &code, Status: engine.ExitExited})
	send(engine.Event{Type: engine.EventClosed, Reason: engine.ReasonBackendClosed})
}

func (m *mockEngine) serveEvents(w http.ResponseWriter, r *http.Request, lead ...engine.Event) {
	w.Header().Set("Content-Type", recordtest.MediaType)
	send := func(event engine.Event) {
		_, _ = w.Write(recordtest.Encode(event))
		_ = http.NewResponseController(w).Flush()
	}
	for _, event := range lead {
		send(event)
	}
	switch m.begin(send, 0); {
	case m.exitCode != nil:
		end(send, *m.exitCode)
	case r.FormValue("follow") == "false":
		send(engine.Event{Type: engine.EventClosed, Reason: engine.ReasonCaughtUp})
	default:
		select {
		case signal := <-m.signals:
			end(send, 128+int(signal))
		case <-r.Context().Done():
		}
	}
}

func (m *mockEngine) serveSocket(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"space.records"}})
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(1 << 20)
	send := func(event engine.Event) {
		_ = conn.Write(r.Context(), websocket.MessageBinary, recordtest.Encode(event))
	}
	for {
		kind, message, err := conn.Read(r.Context())
		if err != nil {
			return
		}
		var frame engine.Frame
		if kind == websocket.MessageBinary {
			frame = engine.Frame{Type: engine.FrameInput, Seq: engine.Seq(binary.BigEndian.Uint64(message[1:])), Data: message[13:]}
		} else if json.Unmarshal(message, &frame) != nil {
			return
		}
		switch frame.Type {
		case engine.FrameAttach:
			m.begin(send, frame.After)
		case engine.FrameResize:
			send(chunk(engine.EventStdout, fmt.Sprintf("<%dx%d>", frame.Cols, frame.Rows)))
		case engine.FrameInput:
			send(engine.Event{Type: engine.EventInputAccepted, Seq: frame.Seq})
			send(chunk(engine.EventStdout, string(frame.Data)))
		case engine.FrameCloseStdin:
			end(send, 0)
		case engine.FrameClose:
			send(engine.Event{Type: engine.EventClosed, Reason: engine.ReasonClientClosed})
		}
	}
}

// space returns a command that knows only the mock.
func (m *mockEngine) space(args ...string) *exec.Cmd {
	self, err := os.Executable()
	check(m.t, err)
	cmd := exec.CommandContext(m.t.Context(), self, args...)
	cmd.Env = []string{
		asSpace + "=1", "SPACE_HOME=" + m.t.TempDir(), "TERM=vt220", "FROM_HOST=here", "GORACE=atexit_sleep_ms=0",
		"SPACE_API_URL=" + m.url, "SPACE_DATA_PLANE_URL=" + m.url, "SPACE_API_TOKEN=secret",
	}
	return cmd
}

type result struct {
	code           int
	stdout, stderr string
}

func resultOf(cmd *exec.Cmd) result {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	_ = cmd.Run() // the exit code tells
	return result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

func (m *mockEngine) run(line string) result { return resultOf(m.space(strings.Fields(line)...)) }
