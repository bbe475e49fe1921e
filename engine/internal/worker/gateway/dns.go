package gateway

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"example.com/space/engine"
	"example.com/space/engine/internal/policy"
)

const (
	dnsPort       = 53
	maxQueryBytes = 1232
	// A longer answer is marked as truncated, so that the client asks again over TCP.
	maxPacketBytes = 512
	maxStreamBytes = math.MaxUint16
	answerTTL      = 60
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
			if answer := g.answer(query, maxPacketBytes); err == nil && answer != nil {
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
		answer := g.answer(query, maxStreamBytes)
		g.lookups.release()
		if _, err := conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(answer))), answer...)); err != nil {
			return
		}
	}
}

// answer returns the reply to a DNS query, or nil if it is not a query. A denied name has an A record
// too, so that its client connects and gets a 403 with an explanation.
func (g *Gate) answer(query []byte, maxBytes int) []byte {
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
	ctx, cancel := context.WithTimeout(g.ctx, lookupTimeout)
	defer cancel()
	var records []dnsmessage.ResourceBody
	switch host, _ := policy.ParseHost(question.Name.String()); {
	case host.Name == "":
		reply.RCode = dnsmessage.RCodeNameError
	case question.Class != dnsmessage.ClassINET:
	case question.Type == dnsmessage.TypeA:
		records, reply.RCode = g.addressRecords(ctx, host)
	case question.Type == dnsmessage.TypeMX, question.Type == dnsmessage.TypeSRV, question.Type == dnsmessage.TypeTXT:
		records, reply.RCode = g.hostRecords(ctx, host, question.Type)
	}
	for _, record := range records {
		reply.Answers = append(reply.Answers, dnsmessage.Resource{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: answerTTL}, Body: record,
		})
	}
	packed, _ := reply.Pack() // nil if a name cannot be packed
	if len(packed) > maxBytes {
		reply.Truncated, reply.Answers = true, nil
		packed, _ = reply.Pack()
	}
	return packed
}

func (g *Gate) addressRecords(ctx context.Context, host policy.Host) ([]dnsmessage.ResourceBody, dnsmessage.RCode) {
	private, err := g.resolvesPrivately(ctx, host)
	if isNotFound(err) { // so that a mistyped name fails as it would elsewhere
		return nil, dnsmessage.RCodeNameError
	}
	within := publicRange
	if private {
		within = privateRange
	}
	address, err := g.names.addressOf(host.Name, within)
	if err != nil {
		g.gateway.config.Log.Warn("cannot keep a synthetic address", "sandbox", g.config.Sandbox, "error", err)
	}
	return []dnsmessage.ResourceBody{&dnsmessage.AResource{A: address.As4()}}, dnsmessage.RCodeSuccess
}

func isNotFound(err error) bool {
	lookup, failed := errors.AsType[*net.DNSError](err)
	return failed && lookup.IsNotFound
}

// resolvesPrivately reports whether a name is known to have only private addresses. It resolves only a name that the
// policy could allow, and that no proxy resolves instead.
func (g *Gate) resolvesPrivately(ctx context.Context, host policy.Host) (bool, error) {
	if host.Name == engine.HostName {
		return true, nil
	}
	if err := g.gateway.awaitSettings(ctx); err != nil {
		return false, err
	}
	mayResolve := locked(g, func(p *policy.Policy) bool { return p.MayResolve(host) })
	proxied := func(port uint16) bool { return g.gateway.proxyOf(policy.Target{Host: host, Port: port}) != nil }
	if !mayResolve || proxied(443) || proxied(80) {
		return false, nil
	}
	addresses, err := g.gateway.config.Resolve(ctx, host.Name)
	isPublic := func(address netip.Addr) bool {
		address = policy.Normalize(address)
		local, _ := g.gateway.localityOf(address) // the dial gets the same error, and is refused
		return policy.IsPublic(address) && !local.network.IsValid() || g.gateway.isFakeIP(ctx, address)
	}
	return err == nil && !slices.ContainsFunc(addresses, isPublic), err
}
