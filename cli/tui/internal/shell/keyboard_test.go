package shell

import (
	"testing"

	"github.com/creack/pty"

	"example.com/space/cli/internal/tty"
)

func TestAReleasedKeyboardTakesNoMoreKeys(t *testing.T) {
	person, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer person.Close()
	defer terminal.Close()
	keys, err := tty.NewKeyboard(terminal)
	if err != nil {
		t.Fatal(err)
	}
	taken := make(chan string, 2)
	go func() {
		defer close(taken)
		for buffer := make([]byte, 16); ; {
			n, err := keys.Read(buffer)
			if err != nil {
				return
			}
			taken <- string(buffer[:n])
		}
	}()
	_, _ = person.WriteString("shell\n")
	if got := <-taken; got != "shell\n" {
		t.Fatalf("read %q", got)
	}
	keys.Release()
	_, _ = person.WriteString("dashboard\n")
	if got, stolen := <-taken; stolen {
		t.Fatalf("the released keyboard took %q", got)
	}
	buffer := make([]byte, 16)
	if n, err := terminal.Read(buffer); string(buffer[:n]) != "dashboard\n" {
		t.Fatalf("the terminal gave %q, %v", buffer[:n], err)
	}
}
