package shell

import (
	"io"
	"sync"

	"github.com/muesli/cancelreader"
)

// keyboard is a cancelable reader of stdin. A plain read would outlive the session, and consume the dashboard's next
// key.
type keyboard struct {
	reading sync.Mutex
	keys    cancelreader.CancelReader
}

func newKeyboard(stdin io.Reader) (*keyboard, error) {
	keys, err := cancelreader.NewReader(stdin)
	return &keyboard{keys: keys}, err
}

func (k *keyboard) Read(into []byte) (int, error) {
	k.reading.Lock()
	defer k.reading.Unlock()
	return k.keys.Read(into)
}

// release ends the read that is under way, and fails all later ones.
func (k *keyboard) release() {
	if k.keys.Cancel() { // only a file's read can be ended
		k.reading.Lock()
		defer k.reading.Unlock()
	}
	_ = k.keys.Close() // stdin itself stays open
}
