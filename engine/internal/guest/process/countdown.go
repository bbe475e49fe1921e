package process

import (
	"sync"
	"time"
)

// countdown is a timer that can stand still. A timeout must not count a pause, through which some VMMs let the clock run.
// A nil one never expires.
type countdown struct {
	mu       sync.Mutex
	timer    *time.Timer
	deadline time.Time
	paused   bool
	left     time.Duration // while paused
}

func startCountdown(length time.Duration, expire func()) *countdown {
	if length <= 0 {
		return nil
	}
	return &countdown{timer: time.AfterFunc(length, expire), deadline: time.Now().Add(length)}
}

func (c *countdown) pause() {
	c.change(func() {
		if c.timer.Stop() {
			c.paused, c.left = true, time.Until(c.deadline)
		}
	})
}

func (c *countdown) resume() {
	c.change(func() {
		if c.paused {
			c.paused, c.deadline = false, time.Now().Add(c.left)
			c.timer.Reset(c.left)
		}
	})
}

func (c *countdown) cancel() {
	c.change(func() {
		c.timer.Stop()
		c.paused = false
	})
}

func (c *countdown) change(do func()) {
	if c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		do()
	}
}
