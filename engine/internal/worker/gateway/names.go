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

// syntheticRange is set aside for benchmarks, so no real host has an address in it.
var syntheticRange = netip.MustParsePrefix("198.18.0.0/16")

// maxNames is how many names a sandbox keeps. The oldest is forgotten, and its address is not reused until all the
// others have been.
const maxNames = 8192

// names assigns each DNS name a synthetic address. Its file has a line "ADDRESS NAME" for each, oldest first. A line is
// written before the guest gets its answer, so a copy made while the guest is paused has every address that the guest
// knows.
type names struct {
	file string

	mu        sync.Mutex
	addresses map[string]netip.Addr
	names     map[netip.Addr]string
	order     []netip.Addr
	lines     int
	// needsRewrite is set while the file has a partial line or lacks one.
	needsRewrite bool
}

func openNames(file string) (*names, error) {
	n := &names{file: file, addresses: map[string]netip.Addr{}, names: map[netip.Addr]string{}}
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
		delete(n.addresses, n.names[n.order[0]])
		delete(n.names, n.order[0])
		n.order = n.order[1:]
	}
	n.addresses[name], n.names[address], n.order = address, name, append(n.order, address)
	n.lines++
}

func (n *names) addressOf(name string) (netip.Addr, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	address, known := n.addresses[name]
	if known && !n.needsRewrite {
		return address, nil
	}
	if !known {
		address = syntheticRange.Addr().Next()
		if len(n.order) > 0 && syntheticRange.Contains(n.order[len(n.order)-1].Next()) {
			address = n.order[len(n.order)-1].Next()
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
