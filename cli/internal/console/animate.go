package console

import (
	"os"
	"sync"
	"time"
)

const frameInterval = 100 * time.Millisecond

// CanAnimate reports whether lines on stderr can be redrawn.
func (c *Console) CanAnimate() bool { return c.ErrIsTerminal() && os.Getenv("TERM") != "dumb" }

// Animate calls draw for each frame, with mu held, until closed is.
func Animate(closed <-chan struct{}, mu *sync.Mutex, draw func()) {
	for frames := time.Tick(frameInterval); ; {
		select {
		case <-closed:
			return
		case <-frames:
			mu.Lock()
			draw()
			mu.Unlock()
		}
	}
}

// Spinner returns the current frame of the mark for work that is under way.
func Spinner() string {
	turns := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	return string(turns[time.Now().UnixMilli()/frameInterval.Milliseconds()%int64(len(turns))])
}
