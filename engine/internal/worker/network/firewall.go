package network

import (
	"encoding/binary"
	"fmt"
	"net"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

const (
	dnsPort             = 53
	icmpPortUnreachable = 3
)

type match = []expr.Any

// loadFirewall loads the rules of the calling thread's namespace. Packets with a forged source are dropped. The guest's
// TCP and DNS are redirected to the gateway's sockets, and the rest is rejected at once. The agent's link carries only
// replies to the worker, since nothing listens there.
func loadFirewall() error {
	conn, err := nftables.New(nftables.AsLasting())
	if err != nil {
		return fmt.Errorf("reach nftables: %w", err)
	}
	// Closing waits for an RCU grace period.
	defer func() { go conn.CloseLasting() }() //nolint:errcheck // the rules are already in force
	table := conn.AddTable(&nftables.Table{Family: nftables.TableFamilyIPv4, Name: "space"})
	addChain := func(chain *nftables.Chain, rules ...match) {
		chain.Table = table
		conn.AddChain(chain)
		for _, rule := range rules {
			conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: rule})
		}
	}
	accept, untracked := match{&expr.Verdict{Kind: expr.VerdictAccept}}, match{&expr.Notrack{}}
	tcp, dns := protocol(unix.IPPROTO_TCP), slices.Concat(protocol(unix.IPPROTO_UDP), toPort(dnsPort))
	addChain(&nftables.Chain{
		Name: "from_guest", Type: nftables.ChainTypeFilter, Hooknum: nftables.ChainHookPrerouting,
		Priority: nftables.ChainPriorityRaw, Policy: new(nftables.ChainPolicyDrop),
	},
		slices.Concat(from(agentLink), tcp, untracked, accept),
		slices.Concat(from(guestLink), tcp, accept),
		slices.Concat(from(guestLink), dns, accept),
		slices.Concat(from(guestLink), match{&expr.Reject{Type: unix.NFT_REJECT_ICMP_UNREACH, Code: icmpPortUnreachable}}),
	)
	addChain(&nftables.Chain{Name: "to_agent", Type: nftables.ChainTypeFilter, Hooknum: nftables.ChainHookOutput,
		Priority: nftables.ChainPriorityRaw},
		slices.Concat(onLink(expr.MetaKeyOIFNAME, agentLink), untracked),
	)
	addChain(&nftables.Chain{Name: "to_gateway", Type: nftables.ChainTypeNAT, Hooknum: nftables.ChainHookPrerouting,
		Priority: nftables.ChainPriorityNATDest},
		slices.Concat(from(guestLink), tcp, redirect(gatewayTCPPort)),
		slices.Concat(from(guestLink), dns, redirect(gatewayDNSPort)),
	)
	if err := conn.Flush(); err != nil {
		return fmt.Errorf("load nftables rules: %w", err)
	}
	return nil
}

func equals(load expr.Any, value []byte) match {
	return match{load, &expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: value}}
}

func onLink(direction expr.MetaKey, link Link) match {
	return equals(&expr.Meta{Key: direction, Register: 1}, []byte(link.Tap+"\x00"))
}

// from matches packets that arrive on the link with its guest's own address.
func from(link Link) match {
	source := &expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: 12, Len: net.IPv4len}
	return slices.Concat(onLink(expr.MetaKeyIIFNAME, link), equals(source, net.ParseIP(link.guestIP).To4()))
}

func protocol(number byte) match {
	return equals(&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: 1}, []byte{number})
}

func toPort(port uint16) match {
	return equals(&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: 2, Len: 2},
		binary.BigEndian.AppendUint16(nil, port))
}

func redirect(port uint16) match {
	return match{&expr.Immediate{Register: 1, Data: binary.BigEndian.AppendUint16(nil, port)}, &expr.Redir{RegisterProtoMin: 1}}
}
