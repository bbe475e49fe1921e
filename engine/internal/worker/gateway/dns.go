package gateway

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"example.com/space/engine"
	"example.com/space/engine/internal/policy"
)

const (
	dnsPort       = 53
	maxQueryBytes = 1232
	answerTTL     = 60
	// lookupTimeout is shorter than a guest resolver's timeout. A name that takes longer gets a synthetic address
	// anyway, and any failure shows when it is dialed.
	lookupTimeout = 3 * time.Second
)

func (g *Gate) answerPackets() {
	buffer := make([]byte, maxQueryBytes)
	for g.lookups.acquire(g.ctx) {
		size, guest, err := g.config.DNS.ReadFrom(buffer)
		query := slices.Clone(buffer[:size])
		g.serving.Go(func() {
			defer g.lookups.release()
			if answer := g.answer(query); err == nil && answer != nil {
				_, _ = g.config.DNS.WriteTo(answer, guest) // the guest asks again
			}
		})
	}
}

// answerStream serves DNS over TCP.
func (g *Gate) answerStream(conn net.Conn) {
	for conn.SetDeadline(time.Now().Add(10*time.Second)) == nil {
		var size uint16
		if binary.Read(conn, binary.BigEndian, &size) != nil || size > maxQueryBytes {
			return
		}
		query := make([]byte, size)
		if _, err := io.ReadFull(conn, query); err != nil || !g.lookups.acquire(g.ctx) {
			return
		}
		answer := g.answer(query)
		g.lookups.release()
		if _, err := conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(answer))), answer...)); err != nil {
			return
		}
	}
}

// answer returns the reply to a DNS query, or nil if it is not a query. Only A records exist. A denied name has one
// too, so that its client connects and gets a 403 with an explanation.
func (g *Gate) answer(query []byte) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response || header.OpCode != 0 {
		return nil
	}
	question, err := parser.Question()
	if err != nil {
		return nil
	}
	reply := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: header.ID, Response: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true},
		Questions: []dnsmessage.Question{question},
	}
	switch host, _ := policy.ParseHost(question.Name.String()); {
	case host.Name == "":
		reply.RCode = dnsmessage.RCodeNameError
	case question.Type != dnsmessage.TypeA || question.Class != dnsmessage.ClassINET:
	case g.isMissing(host):
		reply.RCode = dnsmessage.RCodeNameError
	default:
		address, err := g.names.addressOf(host.Name)
		if err != nil {
			g.gateway.config.Log.Warn("cannot keep a synthetic address", "sandbox", g.config.Sandbox, "error", err)
		}
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: answerTTL},
			Body:   &dnsmessage.AResource{A: address.As4()},
		}}
	}
	packed, _ := reply.Pack() // nil if the question's name cannot be packed again
	return packed
}

// isMissing reports whether the host's resolver has no such name, so that a mistyped name fails as it would elsewhere.
// Only names that the policy could allow are resolved.
func (g *Gate) isMissing(host policy.Host) bool {
	ctx, cancel := context.WithTimeout(g.ctx, lookupTimeout)
	defer cancel()
	if host.Name == engine.HostName || g.gateway.awaitSettings(ctx) != nil {
		return false
	}
	mayResolve := locked(g, func(p *policy.Policy) bool { return p.MayResolve(host) })
	proxied := func(port uint16) bool { return g.gateway.proxyOf(policy.Target{Host: host, Port: port}) != nil }
	if !mayResolve || proxied(443) || proxied(80) {
		return false
	}
	_, err := g.gateway.config.Resolve(ctx, host.Name)
	lookup, failed := errors.AsType[*net.DNSError](err)
	return failed && lookup.IsNotFound
}
