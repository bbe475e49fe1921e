package ports

import (
	"errors"
	"net"
	"testing"

	"example.com/space/engine"
)

func TestAPortThatTheHostUsesIsNeverTaken(t *testing.T) {
	for _, address := range []string{"127.0.0.1", "0.0.0.0", "[::1]", "[::]"} {
		t.Run(address, func(t *testing.T) {
			own, err := net.Listen("tcp", address+":0")
			if err != nil {
				t.Skip("the host lacks this address:", err)
			}
			defer own.Close()
			mapping := Mapping{Local: engine.Port(own.Addr().(*net.TCPAddr).Port), Remote: 80}
			if _, err := mapping.Listen(); !errors.Is(err, TakenError(mapping)) {
				t.Errorf("got %v", err)
			}
			other, err := mapping.ListenAnywhere()
			if other.Close(); err != nil || other.Local == mapping.Local {
				t.Errorf("got %v and %v", other.Mapping, err)
			}
		})
	}
}

func TestAGuestGetsNoPrivilegedPort(t *testing.T) {
	listener, err := Mapping{Local: 631, Remote: 631}.ListenAnywhere()
	if listener.Close(); err != nil || listener.Local < firstUnprivileged {
		t.Errorf("got %v and %v", listener.Mapping, err)
	}
}
