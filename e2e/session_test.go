//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
)

// session is the reply to createCommand.
type session struct {
	ID     string `json:"session_id"`
	Attach struct {
		URL       string
		EventsURL string `json:"events_url"`
		Token     string
	}
}

func createCommand(t *testing.T, api h.Caller, box h.Sandbox, body string) session {
	t.Helper()
	reply := api.Do("POST /v1/sandboxes/"+box.ID+"/commands", body, 201).Body
	fields := hasFields(t, reply, "session_id process_id sandbox_id state attach created_at updated_at expires_at")
	hasFields(t, fields.text("attach"), "url events_url token expires_at token_transport")
	created := h.Decode[session](t, reply)
	h.Equal(t, "state and process", fields.text("state")+" "+fields.text("process_id"), "pending "+created.ID)
	matches(t, created.ID+created.Attach.Token, "proc_"+uuidV7+"dpt_[0-9a-f]{64}")
	return created
}

func (s session) events(data h.Caller) h.Stream {
	return data.As(s.Attach.Token).Stream("GET "+s.Attach.EventsURL, "", 200)
}

// story summarizes events in one line, with consecutive output joined, and checks their framing.
func story(t *testing.T, events []h.Event) string {
	t.Helper()
	var told []string
	for i, event := range events {
		fields := h.Decode[struct {
			Type, Status, Reason string
			Data                 []byte `json:"data_base64"`
			ExitCode             int    `json:"exit_code"`
		}](t, event.Data)
		h.Equal(t, "the event's name", event.Name, fields.Type)
		switch {
		case fields.Data != nil && i > 0 && events[i-1].Name == event.Name:
			told[len(told)-1] += string(fields.Data)
		case fields.Status != "":
			told = append(told, fmt.Sprint(fields.Status, ":", fields.ExitCode))
		default:
			told = append(told, strings.TrimSuffix(fields.Type+":"+fields.Reason+string(fields.Data), ":"))
		}
	}
	return strings.Join(told, " ")
}

func TestCommandInTwoSteps(t *testing.T) {
	quick(t)
	box := space.Create(t)
	api, data := space.HTTP(t)
	command := createCommand(t, api, box, `{"command":["sh","-c",
		"echo ran >> runs; printf $A; until [ -e go ]; do sleep 0.1; done; printf two >&2; exit 5"],"env":{"A":"first"}}`)
	other := createCommand(t, api, box, `{"command":["true"]}`)
	url := "GET " + command.Attach.EventsURL
	for _, caller := range []h.Caller{data, data.As(api.Token()), data.As(other.Attach.Token)} {
		isDataPlaneError(t, caller.Do(url, "", 401))
	}
	isDataPlaneError(t, data.Do(url+"?token="+command.Attach.Token, "", 401))
	isError(t, api.As(command.Attach.Token).Do("GET /v1/sandboxes", "", 401), "unauthorized")
	box.Sh("test ! -e runs")

	stream := command.events(data)
	start := stream.Until("stdout")
	h.Check(t, stream.Close())
	h.Equal(t, "the start", story(t, start), "attached process_started stdout:first")
	hasFields(t, start[0].Data, "session_id route_generation current_node_id")
	hasFields(t, start[1].Data, "process_id pid")
	h.Equal(t, "ids", []string{start[0].ID, start[1].ID, h.Decode[object](t, start[2].Data).text("seq")}, []string{"", "", "1"})

	box.Sh("touch go")
	const end = "stderr:two exited:5 closed:backend_closed"
	h.Equal(t, "resumed", story(t, command.events(data.With("Last-Event-ID", start[2].ID)).Until("")), "attached process_started "+end)
	h.Equal(t, "replayed", story(t, command.events(data).Until("")), "attached process_started stdout:first "+end)
	h.Equal(t, "runs", box.Sh("cat runs"), "ran")
	process := api.Do("GET /v1/sandboxes/"+box.ID+"/processes/"+command.ID, "", 200).Body
	fields := hasFields(t, process, "process_id pid command cwd user tag state exit_code exit_status ended_at")
	h.Equal(t, "the end", fields.text("state")+" "+fields.text("exit_code"), "exited 5")
	h.Equal(t, "the environment is shown", strings.Contains(process, "first"), false)
}

func TestCommandInOneRequest(t *testing.T) {
	quick(t)
	api, _ := space.HTTP(t)
	request := "POST /v1/sandboxes/" + space.Create(t).ID + "/commands"
	events := api.Stream(request, `{"command":["printf","hi"]}`, 201).Until("")
	h.Equal(t, "events", story(t, events), "command attached process_started stdout:hi exited:0 closed:backend_closed")
	h.Decode[struct{ Command object }](t, events[0].Data).Command.has(t, "session_id attach")
	h.Contains(t, story(t, api.Stream(request, `{"command":["sleep","3000"],"timeout":"1s"}`, 201).Until("")), "timed_out")
	isError(t, api.Do(request, `{"command":[]}`, 400), "invalid_request")
}

func TestSignalAndKillOverHTTP(t *testing.T) {
	long(t)
	box := space.Create(t)
	api, data := space.HTTP(t)
	for _, test := range []struct{ verb, body, end string }{{":signal", `{"signal":15}`, "signaled:143"}, {":kill", "", "signaled:137"}} {
		command := createCommand(t, api, box, `{"command":["sleep","3000"]}`)
		stream, processes := command.events(data), "/v1/sandboxes/"+box.ID+"/processes"
		stream.Until("process_started")
		h.Contains(t, api.Do("GET "+processes, "", 200).Body, command.ID)
		isError(t, api.Do("POST "+processes+"/"+command.ID+":signal", `{"signal":65}`, 400), "invalid_request")
		h.Equal(t, "ok", h.Decode[object](t, api.Do("POST "+processes+"/"+command.ID+test.verb, test.body, 200).Body).text("ok"), "true")
		h.Equal(t, test.verb, story(t, stream.Until("")), test.end+" closed:backend_closed")
	}
}

func TestWebSocket(t *testing.T) {
	quick(t)
	box := space.Create(t)
	api, data := space.HTTP(t)
	attach := func(to session, token string) h.Socket {
		socket := data.Dial(to.Attach.URL)
		socket.Send(fmt.Sprintf(`{"type":"attach","token":%q}`, token))
		return socket
	}
	cat := createCommand(t, api, box, `{"command":["cat"],"stdin":true}`)
	h.Equal(t, "with the management token", story(t, attach(cat, api.Token()).Until("error")), "error")

	socket := attach(cat, cat.Attach.Token)
	socket.Until("process_started")
	socket.Send(`{"type":"heartbeat","seq":1}`)
	h.Equal(t, "the heartbeat's answer", h.Decode[object](t, socket.Until("control_accepted")[0].Data).text("seq"), "1")
	socket.Send(`{"type":"input","seq":2,"data_base64":"aGk="}`)
	echo := socket.Until("input_accepted")
	socket.Send(`{"type":"close_stdin","seq":3}`)
	echo = slices.DeleteFunc(append(echo, socket.Until("closed")...), func(e h.Event) bool { return strings.HasSuffix(e.Name, "_accepted") })
	h.Equal(t, "cat", story(t, echo), "stdout:hi exited:0 closed:backend_closed")

	terminal := createCommand(t, api, box, `{"pty":{"cols":80,"rows":24},
		"command":["sh","-c","until [ \"$(stty size)\" = '30 100' ]; do sleep 0.1; done; printf resized; exec sleep 3000"]}`)
	socket = attach(terminal, terminal.Attach.Token)
	socket.Until("process_started")
	socket.Send(`{"type":"resize","cols":100,"rows":30}`)
	h.Contains(t, story(t, socket.Until("stdout")), "resized")
	socket.Send(`{"type":"signal","seq":1,"signal":15}`)
	h.Contains(t, story(t, socket.Until("closed")), "signaled:143")
}
