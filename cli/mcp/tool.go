package mcp

import (
	"context"
	"fmt"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/space/engine/client"
)

// effect is what a tool does to a sandbox. Clients go by it when they decide whether to ask the user.
type effect int

const (
	reads effect = iota
	adds
	replaces // destroys something, though a repeat destroys no more
	executes
)

func (e effect) annotations() *sdk.ToolAnnotations {
	return &sdk.ToolAnnotations{
		ReadOnlyHint:    e == reads,
		DestructiveHint: new(e == replaces || e == executes),
		IdempotentHint:  e == reads || e == replaces,
		OpenWorldHint:   new(e == executes),
	}
}

type tool struct {
	name, title, description string
	effect                   effect
	// quick marks a tool that asks a guest for something, and gives up after guestTimeout.
	quick bool
	// refine adds to the arguments' schemas what their tags cannot say. It is optional.
	refine func(arguments properties)
}

type properties map[string]*jsonschema.Schema

func (p properties) between(name string, least, most int) {
	p[name].Minimum, p[name].Maximum = new(float64(least)), new(float64(most))
}

func (p properties) oneOf(name string, values ...string) {
	for _, value := range values {
		p[name].Enum = append(p[name].Enum, value)
	}
}

// add offers a tool. A result with a String method is shown as that text, and any other as JSON.
func add[In, Out any](s *server, protocol *sdk.Server, t tool, handle func(context.Context, *client.Client, In) (Out, error)) {
	schema, err := jsonschema.For[In](nil)
	if err != nil {
		panic(err) // In is a type of this package
	}
	if t.refine != nil {
		t.refine(schema.Properties)
	}
	offered := &sdk.Tool{Name: t.name, Title: t.title, Description: t.description, InputSchema: schema, Annotations: t.effect.annotations()}
	sdk.AddTool(protocol, offered, func(ctx context.Context, _ *sdk.CallToolRequest, in In) (*sdk.CallToolResult, Out, error) {
		s.calls.RLock()
		defer s.calls.RUnlock()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.stopping, cancel)()
		if t.quick {
			ctx, cancel = context.WithTimeout(ctx, guestTimeout)
			defer cancel()
		}

		var out Out
		if err := s.stopping.Err(); err != nil {
			return nil, out, err
		}
		api, err := s.client()
		if err == nil {
			out, err = handle(ctx, api, in)
		}
		if err != nil { // a guest may have written some of it
			return nil, out, fmt.Errorf("%.2000s%s", strings.ToValidUTF8(err.Error(), replacement), s.Advice(err))
		}
		if text, ok := any(out).(fmt.Stringer); ok {
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text.String()}}}, out, nil
		}
		return nil, out, nil
	})
}
