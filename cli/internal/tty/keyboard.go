package tty

import (
	"io"
	"sync"

	"github.com/muesli/cancelreader"
)

// Keyboard is a cancelable reader of stdin. A plain read would outlive the session, and consume the next key.
type Keyboard struct {
	reading sync.Mutex
	keys    cancelreader.CancelReader
}

// NewKeyboard returns a reader that the caller must release.
func NewKeyboard(stdin io.Reader) (*Keyboard, error) {
	keys, err := cancelreader.NewReader(stdin)
	return &Keyboard{keys: keys}, err
}

func (k *Keyboard) Read(into []byte) (int, error) {
	k.reading.Lock()
	defer k.reading.Unlock()
	return k.keys.Read(into)
}

// Release ends the read that is under way, and fails all later ones.
func (k *Keyboard) Release() {
	if k.keys.Cancel() { // only a file's read can be ended
		k.reading.Lock()
		defer k.reading.Unlock()
	}
	_ = k.keys.Close() // stdin itself stays open
}
