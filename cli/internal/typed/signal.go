package typed

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"example.com/space/engine"
)

// Signal is a signal of the guest, which is Linux whatever the host is.
type Signal engine.Signal

// signalNames is indexed by number.
var signalNames = []string{
	"", "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE", "ALRM", "TERM",
	"STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "XCPU", "XFSZ", "VTALRM", "PROF", "WINCH", "IO", "PWR", "SYS",
}

// Set reads a name in any case, with or without SIG, or a number.
func (s *Signal) Set(text string) error {
	name := strings.TrimPrefix(strings.ToUpper(strings.TrimSpace(text)), "SIG")
	number, err := strconv.Atoi(name)
	if err != nil {
		number = slices.Index(signalNames, name)
	}
	if number < 1 || number > int(engine.MaxSignal) {
		return fmt.Errorf("write a signal's name, like TERM or SIGINT, or a number from 1 to %d", engine.MaxSignal)
	}
	*s = Signal(number)
	return nil
}

func (s Signal) String() string {
	if int(s) < len(signalNames) {
		return signalNames[s]
	}
	return strconv.Itoa(int(s))
}

// Type names the value in help.
func (Signal) Type() string { return "signal" }
