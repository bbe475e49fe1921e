package mocknet

import (
	"net"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	h "example.com/space/e2e/internal/harness"
)

func (n *Internet) serveDNS(t *testing.T) {
	t.Helper()
	conn, err := net.ListenPacket("udp4", Resolver+":53")
	h.Check(t, err)
	t.Cleanup(func() { conn.Close() })
	go func() {
		for buffer := make([]byte, 4096); ; {
			size, client, err := conn.ReadFrom(buffer)
			if err != nil {
				return
			}
			var query dnsmessage.Message
			if query.Unpack(buffer[:size]) == nil && len(query.Questions) == 1 {
				_, _ = conn.WriteTo(n.answer(query), client) // the client asks again
			}
		}
	}()
}

func (n *Internet) answer(query dnsmessage.Message) []byte {
	question := query.Questions[0]
	name := strings.ToLower(strings.TrimSuffix(question.Name.String(), "."))
	n.mu.Lock()
	n.questions = append(n.questions, name)
	n.mu.Unlock()
	reply := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: query.ID, Response: true, Authoritative: true, RecursionAvailable: true},
		Questions: query.Questions,
	}
	if site := n.site(name); site == nil {
		reply.RCode = dnsmessage.RCodeNameError
	} else if question.Type == dnsmessage.TypeA {
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET},
			Body:   &dnsmessage.AResource{A: site.Address().As4()},
		}}
	}
	packed, _ := reply.Pack() // the question was packed before
	return packed
}

// Asked reports whether the resolver has had a question with the text in its name.
func (n *Internet) Asked(text string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.ContainsFunc(n.questions, func(name string) bool { return strings.Contains(name, text) })
}
