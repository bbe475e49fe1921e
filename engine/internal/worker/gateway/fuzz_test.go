package gateway

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

// scripted is a connection whose other end has said all that it will.
type scripted struct {
	net.Conn
	says  io.Reader
	heard bytes.Buffer
}

func (s *scripted) Read(buffer []byte) (int, error) { return s.says.Read(buffer) }
func (s *scripted) Write(data []byte) (int, error)  { return s.heard.Write(data) }

func FuzzFirstBytesOfAConnection(f *testing.F) {
	silent := &scripted{says: strings.NewReader("")}
	_ = tls.Client(silent, &tls.Config{ServerName: "a.test"}).Handshake() // fails after its hello
	f.Add(silent.heard.Bytes())
	f.Add([]byte("GET / HTTP/1.1\r\nHost: A.test:80\r\n\r\n"))
	f.Add([]byte("EHLO a.test\r\n"))
	f.Fuzz(func(t *testing.T, first []byte) {
		guest := &scripted{says: bytes.NewReader(first)}
		conn := &guestConn{Conn: guest}
		host, found := conn.claimedHost()
		if found && host.Name == "" && !host.Address.IsValid() {
			t.Fatal("it found an empty host")
		}
		if left := must(io.ReadAll(conn)); !bytes.Equal(left, first) || guest.heard.Len() > 0 {
			t.Fatalf("a look at %q left %q, and answered %q", first, left, &guest.heard)
		}
	})
}

func FuzzDNSQuery(f *testing.F) {
	for _, kind := range []dnsmessage.Type{dnsmessage.TypeA, dnsmessage.TypeTXT} {
		question := dnsmessage.Question{Name: dnsmessage.MustNewName("leak.a.test."), Type: kind, Class: dnsmessage.ClassINET}
		f.Add(must((&dnsmessage.Message{Questions: []dnsmessage.Question{question}}).Pack()))
	}
	f.Fuzz(func(t *testing.T, query []byte) {
		r := newRig(t)
		answer := r.gate.answer(query, maxPacketBytes)
		r.expectOnly(&r.resolved)
		if answer == nil {
			return
		}
		var reply dnsmessage.Message
		if err := reply.Unpack(answer); err != nil || !reply.Response || !bytes.Equal(answer[:2], query[:2]) {
			t.Fatalf("the answer is %q (%v)", answer, err)
		}
		for _, record := range reply.Answers {
			if a, isA := record.Body.(*dnsmessage.AResource); !isA || !rangeOf(netip.AddrFrom4(a.A)).Contains(netip.AddrFrom4(a.A)) {
				t.Fatalf("it answered %v", record.Body)
			}
		}
	})
}
