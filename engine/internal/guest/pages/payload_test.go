package pages

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// connect also checks that the test leaves no pipe open but the spare ones.
func connect(t *testing.T) (near, far net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	near, err = net.Dial("tcp", listener.Addr().String())
	check(t, err)
	far, err = listener.Accept()
	check(t, err)
	t.Cleanup(func() {
		check(t, errors.Join(near.Close(), far.Close()))
		if left := int(openPipes.Load()) - len(sparePipes); left != 0 {
			t.Errorf("%d pipes are left open", left)
		}
	})
	return near, far
}

// receive has data sent and received as one payload.
func receive(t *testing.T, near, far net.Conn, data []byte) Payload {
	go far.Write(data) //nolint:errcheck // a failure shows in Receive
	p, err := Receive(near, nil, len(data))
	check(t, err)
	return p
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestWhatAPipeCannotHoldIsCopied(t *testing.T) {
	near, far := connect(t)
	data := noise(8 << 20)
	p := receive(t, near, far, data)
	if p.Body.Len() == 0 || len(p.Tail) == 0 {
		t.Errorf("%d bytes were moved and %d copied", p.Body.Len(), len(p.Tail))
	}
	var got bytes.Buffer
	if check(t, p.MoveTo(&got)); !bytes.Equal(got.Bytes(), data) {
		t.Error("the bytes differ")
	}
}

func TestAllIsCopiedOnceThePipesAreUsedUp(t *testing.T) {
	near, far := connect(t)
	openPipes.Add(maxPipes)
	defer openPipes.Add(-maxPipes)
	data := noise(WorthBytes)
	if p := receive(t, near, far, data); p.Body != nil || !bytes.Equal(p.Tail, data) {
		t.Errorf("%d bytes were moved and %d copied", p.Body.Len(), len(p.Tail))
	}
}

func TestACutPayloadIsAnError(t *testing.T) {
	near, far := connect(t)
	_, err := far.Write([]byte("part"))
	check(t, errors.Join(err, far.(*net.TCPConn).CloseWrite()))
	if _, err := Receive(near, nil, WorthBytes); err == nil {
		t.Error("it passed for whole")
	}
}

func TestAPayloadCanBeSentAgainUntilItIsClosed(t *testing.T) {
	near, far := connect(t)
	p, plain := receive(t, near, far, []byte("body")), Payload{Head: []byte("|")}
	p.Head, p.Tail = []byte("<"), []byte(">")
	check(t, SendCopies(near, []Payload{plain, p, p, plain, p}))
	p.Body.Close()
	if err := SendCopies(near, []Payload{p}); !errors.Is(err, os.ErrClosed) {
		t.Errorf("a closed payload gave %v", err)
	}
	check(t, near.(*net.TCPConn).CloseWrite())
	if got, err := io.ReadAll(far); err != nil || string(got) != "|<body><body>|<body>" {
		t.Errorf("got %q, %v", got, err)
	}
}
