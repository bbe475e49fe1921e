package machine

import (
	"bytes"
	"io"
	"os"
	"sync"
	"time"
)

// GuestExit is how a guest ended itself.
type GuestExit string

// The ways in which a guest ends itself. A halt counts as a power-off, and a crash or a panic as none.
const (
	GuestExitNone     GuestExit = ""
	GuestExitReboot   GuestExit = "reboot"
	GuestExitPowerOff GuestExit = "power-off"
)

// exitMessages are the kernel's final messages, which it prints at any log level and whoever called reboot(2). Neither VMM
// tells a reboot from a panic. A guest that fakes them affects only itself.
var exitMessages = map[string]GuestExit{
	"reboot: Restarting system":       GuestExitReboot,
	"reboot: Power down":              GuestExitPowerOff,
	"reboot: System halted":           GuestExitPowerOff,
	"reboot: Power off not available": GuestExitPowerOff,
}

// console scans the output that passes through it for the kernel's final message.
type console struct {
	fifo *os.File
	// powerOff ends the VMM: Firecracker outlives a power-off, and both VMMs a halt.
	powerOff func()

	mu      sync.Mutex
	line    []byte       // the end of the line so far
	drained bytes.Buffer // what drain took ahead of the reader
	exit    GuestExit
}

func (c *console) Read(buffer []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.drained.Len() > 0 {
		return c.drained.Read(buffer)
	}
	n, err := c.fifo.Read(buffer)
	c.scan(buffer[:n])
	return n, err
}

func (c *console) scan(output []byte) {
	const longestLine = 256
	for piece := range bytes.Lines(output) {
		c.line = append(c.line, piece...)
		if !bytes.HasSuffix(piece, []byte("\n")) {
			c.line = c.line[max(0, len(c.line)-longestLine):]
			return
		}
		for message, exit := range exitMessages {
			if bytes.Contains(c.line, []byte(message)) {
				c.exit = exit
			}
		}
		// An earlier message does not explain a panic.
		if bytes.Contains(c.line, []byte("Kernel panic - ")) {
			c.exit = GuestExitNone
		}
		if c.line = c.line[:0]; c.exit == GuestExitPowerOff {
			c.powerOff()
		}
	}
}

// drain scans the rest of a console whose VMM has ended, and keeps it for the reader.
func (c *console) drain() GuestExit {
	c.mu.Lock()
	defer c.mu.Unlock()
	// A child that the engine is just starting may hold the other end for a moment.
	_ = c.fifo.SetReadDeadline(time.Now().Add(time.Second)) // fails once it is closed, as the read then does
	rest, _ := io.ReadAll(io.LimitReader(c.fifo, 1<<20))
	c.scan(rest)
	c.drained.Write(rest)
	return c.exit
}

// Console is the serial console, which ends with the VMM. While nobody reads it, the first 64 KiB wait, and a guest
// that has powered off may keep its VMM.
func (m *Machine) Console() io.Reader { return m.console }

// GuestExit waits for the VMM to end, and says whether the guest asked for that. Call it before Destroy.
func (m *Machine) GuestExit() GuestExit {
	<-m.Process().Done()
	return m.console.drain()
}
