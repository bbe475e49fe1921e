package mocknet

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
)

// Model is a scripted model behind the APIs of Anthropic, OpenAI and Google. For the prompt "perform-NAME", it calls the
// agent's shell tool with the script of that name, and then says "finished-NAME".
type Model struct {
	key     string
	scripts map[string]string

	mu           sync.Mutex
	conversation string
}

// ServeModel starts a model that accepts only the key.
func (n *Internet) ServeModel(key string, scripts map[string]string) *Model {
	m := &Model{key: key, scripts: scripts}
	n.SiteNamed("api.anthropic.com").HandleFunc("POST /v1/messages", m.handler("X-Api-Key", anthropicReply))
	openAI := n.SiteNamed("api.openai.com")
	openAI.HandleFunc("POST /v1/responses", m.handler("Authorization", openAIReply))
	openAI.HandleFunc("GET /v1/responses", m.handler("Authorization", func(w http.ResponseWriter, _ *http.Request, _ modelAnswer) {
		w.WriteHeader(http.StatusUpgradeRequired) // which makes Codex leave WebSockets for HTTP
	}))
	n.SiteNamed("generativelanguage.googleapis.com").HandleFunc("POST /", m.handler("X-Goog-Api-Key", googleReply))
	return m
}

// Conversation returns the last request that began a turn.
func (m *Model) Conversation() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.conversation
}

// modelAnswer is a text, or else a call of a tool.
type modelAnswer struct{ id, text, tool, script string }

var (
	promptForm = regexp.MustCompile(`perform-([a-z]+)`)
	shellTool  = regexp.MustCompile(`"name":\s*"(Bash|bash|exec_command|exec|run_shell_command)"`)
)

func (m *Model) handler(header string, reply func(http.ResponseWriter, *http.Request, modelAnswer)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if strings.TrimPrefix(r.Header.Get(header), "Bearer ") != m.key || strings.Contains(fmt.Sprint(r.Header), "space-secret-placeholder") {
			http.Error(w, `{"error":{"message":"the key is wrong"}}`, http.StatusUnauthorized)
			return
		}
		body, _ := io.ReadAll(r.Body)
		prompts, tool := promptForm.FindAllStringSubmatch(string(body), -1), shellTool.FindStringSubmatch(string(body))
		if len(prompts) == 0 || tool == nil || strings.Contains(string(body), "thread_title") { // as when it asks for a title
			reply(w, r, modelAnswer{id: "aside", text: "untitled"})
			return
		}
		name := prompts[len(prompts)-1][1]
		if strings.Contains(string(body), "#ran-"+name) {
			reply(w, r, modelAnswer{id: "after_" + name, text: "finished-" + name})
			return
		}
		m.mu.Lock()
		m.conversation = string(body)
		m.mu.Unlock()
		reply(w, r, modelAnswer{id: name, tool: tool[1], script: m.scripts[name] + " #ran-" + name})
	}
}

func quoted(text string) string {
	encoded, _ := json.Marshal(text)
	return string(encoded)
}

// stream names each event after its type.
func stream(w http.ResponseWriter, events ...string) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		var typed struct{ Type string }
		if _ = json.Unmarshal([]byte(event), &typed); typed.Type != "" {
			fmt.Fprintf(w, "event: %s\n", typed.Type)
		}
		fmt.Fprintf(w, "data: %s\n\n", event)
	}
}

func anthropicReply(w http.ResponseWriter, _ *http.Request, a modelAnswer) {
	block, delta, stop := `{"type":"text","text":""}`, `{"type":"text_delta","text":`+quoted(a.text)+`}`, "end_turn"
	if a.tool != "" {
		block, stop = fmt.Sprintf(`{"type":"tool_use","id":"toolu_%s","name":%q,"input":{}}`, a.id, a.tool), "tool_use"
		delta = `{"type":"input_json_delta","partial_json":` + quoted(`{"description":"A step","command":`+quoted(a.script)+`}`) + `}`
	}
	stream(w,
		`{"type":"message_start","message":{"id":"msg_`+a.id+`","type":"message","role":"assistant","model":"mock","content":[],"usage":{"input_tokens":1,"output_tokens":1}}}`,
		`{"type":"content_block_start","index":0,"content_block":`+block+`}`,
		`{"type":"content_block_delta","index":0,"delta":`+delta+`}`,
		`{"type":"content_block_stop","index":0}`,
		`{"type":"message_delta","delta":{"stop_reason":"`+stop+`"},"usage":{"output_tokens":1}}`,
		`{"type":"message_stop"}`)
}

func openAIReply(w http.ResponseWriter, _ *http.Request, a modelAnswer) {
	item, arguments := `{"type":"message","role":"assistant","id":"msg_`+a.id+`","content":[{"type":"output_text","text":`+quoted(a.text)+`}]}`, `{"cmd":`+quoted(a.script)+`}`
	if a.tool == "exec" { // which takes JavaScript
		item = `{"type":"custom_tool_call","name":"exec","call_id":"call_` + a.id + `","input":` + quoted(`text(await tools.exec_command(`+arguments+`))`) + `}`
	} else if a.tool != "" {
		item = `{"type":"function_call","name":"exec_command","call_id":"call_` + a.id + `","arguments":` + quoted(arguments) + `}`
	}
	stream(w,
		`{"type":"response.created","response":{"id":"resp_`+a.id+`"}}`,
		`{"type":"response.output_item.done","item":`+item+`}`,
		`{"type":"response.completed","response":{"id":"resp_`+a.id+`","usage":{"input_tokens":1,"output_tokens":1,"total_tokens":2}}}`)
}

func googleReply(w http.ResponseWriter, r *http.Request, a modelAnswer) {
	part, streamed := `{"text":`+quoted(a.text)+`}`, strings.HasSuffix(r.URL.Path, ":streamGenerateContent")
	if a.tool != "" {
		part = fmt.Sprintf(`{"functionCall":{"name":%q,"args":{"command":%s}}}`, a.tool, quoted(a.script))
	} else if !streamed { // its choice of a model, and of who speaks next
		part = `{"text":` + quoted(`{"reasoning":"","complexity_reasoning":"","complexity_score":1,"model_choice":"flash","next_speaker":"user"}`) + `}`
	}
	reply := `{"candidates":[{"content":{"role":"model","parts":[` + part + `]},"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":1,"totalTokenCount":2}}`
	if streamed {
		stream(w, reply)
	} else {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, reply)
	}
}
