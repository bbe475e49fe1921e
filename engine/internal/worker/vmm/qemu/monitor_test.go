package qemu

import (
	"encoding/json"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"
)

// These tests cover what QEMU sends only after a mishap. Package vmmtest runs the real one.

// answering returns a VM whose monitor greets, and then sends what answer makes of each command and its id.
func answering(t *testing.T, answer func(command, id string) string) *vm {
	t.Helper()
	v := &vm{dir: t.TempDir()}
	socket, err := listen(filepath.Join(v.dir, monitorSocket))
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	listener, err := net.FileListener(socket)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			fmt.Fprintln(conn, `{"QMP": {"capabilities": ["oob"]}}`)
			var got struct{ Execute, ID string }
			for commands := json.NewDecoder(conn); commands.Decode(&got) == nil; {
				fmt.Fprintln(conn, answer(got.Execute, got.ID))
			}
			conn.Close()
		}
	}()
	return v
}

func success(id string) string { return fmt.Sprintf(`{"return": {}, "id": %q}`, id) }

func refusal(id, why string) string { return fmt.Sprintf(`{"error": {"desc": %q}, "id": %q}`, why, id) }

func TestRepliesToAnEarlierConversationAreDropped(t *testing.T) {
	var earlier string
	v := answering(t, func(command, id string) string {
		switch command {
		case "cont":
			return `{"event": "STOP"}` + refusal(id, "its own answer")
		case "stop":
			earlier = success(id) + refusal(id, "an old answer")
		}
		return earlier + success(id)
	})
	if err := v.Pause(t.Context()); err != nil {
		t.Fatal(err)
	}
	if err := v.Resume(t.Context()); err == nil || !strings.Contains(err.Error(), `cont: "its own answer"`) {
		t.Errorf("got %v, want the answer to cont", err)
	}
}

func TestAnErrorWithoutAnIDIsARefusal(t *testing.T) {
	v := answering(t, func(string, string) string { return `{"error": {"desc": "JSON parse error"}}` })
	if err := v.Pause(t.Context()); err == nil || !strings.Contains(err.Error(), "JSON parse error") {
		t.Errorf("got %v, want QEMU's error", err)
	}
}
