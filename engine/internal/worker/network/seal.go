package network

import (
	"fmt"
	"net"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// seal loads the firewall of the calling thread's namespace. The agent's link carries only replies to the worker,
// since nothing listens there. On the guest's link, forged packets are dropped and the rest are refused at once.
func seal() error {
	conn, err := nftables.New(nftables.AsLasting())
	if err != nil {
		return fmt.Errorf("reach nftables: %w", err)
	}
	// Closing waits for an RCU grace period.
	defer func() { go conn.CloseLasting() }() //nolint:errcheck // the rules are already in force
	table := conn.AddTable(&nftables.Table{Family: nftables.TableFamilyIPv4, Name: "space"})
	chain := conn.AddChain(&nftables.Chain{
		Name: "from_guest", Table: table, Type: nftables.ChainTypeFilter,
		Hooknum: nftables.ChainHookPrerouting, Priority: nftables.ChainPriorityRaw, Policy: new(nftables.ChainPolicyDrop),
	})
	for _, rule := range [][]expr.Any{
		slices.Concat(from(agentLink), protocol(unix.IPPROTO_TCP), []expr.Any{&expr.Verdict{Kind: expr.VerdictAccept}}),
		slices.Concat(from(guestLink), protocol(unix.IPPROTO_TCP), []expr.Any{&expr.Reject{Type: unix.NFT_REJECT_TCP_RST}}),
		slices.Concat(from(guestLink), []expr.Any{&expr.Reject{Type: unix.NFT_REJECT_ICMP_UNREACH, Code: icmpPortUnreachable}}),
	} {
		conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: rule})
	}
	if err := conn.Flush(); err != nil {
		return fmt.Errorf("load nftables rules: %w", err)
	}
	return nil
}

const icmpPortUnreachable = 3

// from matches packets that arrive on the link with its guest's own address.
func from(link Link) []expr.Any {
	const sourceAddressOffset = 12
	return []expr.Any{
		&expr.Meta{Key: expr.MetaKeyIIFNAME, Register: 1},
		&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: []byte(link.Tap + "\x00")},
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: sourceAddressOffset, Len: net.IPv4len},
		&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: net.ParseIP(link.guestIP).To4()},
	}
}

func protocol(number byte) []expr.Any {
	return []expr.Any{
		&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: 1},
		&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: []byte{number}},
	}
}
