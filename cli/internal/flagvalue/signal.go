package flagvalue

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"example.com/space/engine"
)

// Signal is a signal to send to a process in a sandbox.
type Signal engine.Signal

// Set reads a name in any case, with or without SIG, or a number.
func (s *Signal) Set(text string) error {
	name := strings.TrimPrefix(strings.ToUpper(strings.TrimSpace(text)), "SIG")
	number, err := strconv.Atoi(name)
	if err != nil {
		number = int(unix.SignalNum("SIG" + name))
	}
	if number < 1 || number > int(engine.MaxSignal) {
		return fmt.Errorf("write a signal's name, like TERM or SIGINT, or a number from 1 to %d", engine.MaxSignal)
	}
	*s = Signal(number)
	return nil
}

func (s Signal) String() string {
	if name := unix.SignalName(syscall.Signal(s)); name != "" {
		return strings.TrimPrefix(name, "SIG")
	}
	return strconv.Itoa(int(s))
}

// Type names the value in help.
func (Signal) Type() string { return "signal" }
