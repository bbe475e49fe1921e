package mocknet

import (
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	h "example.com/space/e2e/internal/harness"
)

// lookup returns a name's address, or the zero value if there is no such name.
type lookup func(name string) netip.Addr

func serveDNS(t *testing.T, address string, find lookup) {
	t.Helper()
	conn, err := net.ListenPacket("udp4", address+":53")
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
				_, _ = conn.WriteTo(answer(query, find), client) // the client asks again
			}
		}
	}()
}

func answer(query dnsmessage.Message, find lookup) []byte {
	question := query.Questions[0]
	name := strings.ToLower(strings.TrimSuffix(question.Name.String(), "."))
	reply := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: query.ID, Response: true, Authoritative: true, RecursionAvailable: true},
		Questions: query.Questions,
	}
	header := dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET}
	switch address := find(name); {
	case !address.IsValid():
		reply.RCode = dnsmessage.RCodeNameError
	case question.Type == dnsmessage.TypeA && address.Is4():
		reply.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: address.As4()}}}
	case question.Type == dnsmessage.TypeAAAA && address.Is6():
		reply.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AAAAResource{AAAA: address.As16()}}}
	}
	packed, _ := reply.Pack() // the question was packed before
	return packed
}

func (n *Internet) lookup(name string) netip.Addr {
	n.mu.Lock()
	n.questions = append(n.questions, name)
	n.mu.Unlock()
	if site := n.site(name); site != nil {
		return site.Address()
	}
	return netip.Addr{}
}

// Asked reports whether the resolver has had a question with the text in its name.
func (n *Internet) Asked(text string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.ContainsFunc(n.questions, func(name string) bool { return strings.Contains(name, text) })
}
