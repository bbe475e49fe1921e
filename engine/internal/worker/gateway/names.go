package gateway

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"strings"
	"sync"

	"example.com/space/engine/lib/durable"
)

// The ranges of synthetic addresses. A program that guards against SSRF must judge a name as it would outside.
var (
	// publicRange passes for public. It is part of a block that its owner does not use on the internet.
	publicRange = netip.MustParsePrefix("29.198.0.0/16")
	// privateRange is set aside for benchmarks.
	privateRange = netip.MustParsePrefix("198.18.0.0/16")
)

// nameInRange is a name that has an address in one range. It gets one in the other if it moves there.
type nameInRange struct {
	name   string
	within netip.Prefix
}

func rangeOf(address netip.Addr) netip.Prefix {
	if publicRange.Contains(address) {
		return publicRange
	}
	return privateRange
}

// maxNames is how many names a sandbox keeps. The oldest is forgotten, and its address is not reused until all the
// others have been.
const maxNames = 8192

// names assigns each DNS name a synthetic address. Its file has a line "ADDRESS NAME" for each, oldest first. A line is
// written before the guest gets its answer, so a copy made while the guest is paused has every address that the guest
// knows.
type names struct {
	file string

	mu        sync.Mutex
	addresses map[nameInRange]netip.Addr
	latest    map[netip.Prefix]netip.Addr
	names     map[netip.Addr]string
	order     []netip.Addr
	lines     int
	// needsRewrite is set while the file has a partial line or lacks one.
	needsRewrite bool
}

func openNames(file string) (*names, error) {
	n := &names{file: file, addresses: map[nameInRange]netip.Addr{}, latest: map[netip.Prefix]netip.Addr{}, names: map[netip.Addr]string{}}
	saved, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for line := range strings.Lines(string(saved)) {
		line, whole := strings.CutSuffix(line, "\n")
		text, name, _ := strings.Cut(line, " ")
		if address, err := netip.ParseAddr(text); err == nil && whole {
			n.add(name, address)
		} else {
			n.needsRewrite = true
		}
	}
	return n, nil
}

func (n *names) add(name string, address netip.Addr) {
	if len(n.order) == maxNames {
		delete(n.addresses, nameInRange{n.names[n.order[0]], rangeOf(n.order[0])})
		delete(n.names, n.order[0])
		n.order = n.order[1:]
	}
	within := rangeOf(address)
	n.addresses[nameInRange{name, within}], n.latest[within] = address, address
	n.names[address], n.order = name, append(n.order, address)
	n.lines++
}

func (n *names) addressOf(name string, within netip.Prefix) (netip.Addr, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	address, known := n.addresses[nameInRange{name, within}]
	if known && !n.needsRewrite {
		return address, nil
	}
	if !known {
		if address = n.latest[within].Next(); !within.Contains(address) {
			address = within.Addr().Next()
		}
		n.add(name, address)
	}
	err := n.save(name, address)
	n.needsRewrite = err != nil
	return address, err
}

func (n *names) save(name string, address netip.Addr) error {
	if n.needsRewrite || n.lines > 2*maxNames {
		var all strings.Builder
		for _, address := range n.order {
			fmt.Fprintln(&all, address, n.names[address])
		}
		n.lines = len(n.order)
		return durable.WriteFile(n.file, []byte(all.String()))
	}
	file, err := os.OpenFile(n.file, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, address, name)
	return errors.Join(err, file.Close())
}

func (n *names) nameOf(address netip.Addr) (string, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	name, known := n.names[address]
	return name, known
}
