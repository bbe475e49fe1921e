package process

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestCountdownLeavesOutPauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var expiries atomic.Int32
		c := startCountdown(time.Minute, func() { expiries.Add(1) })
		for i, step := range []struct {
			do   func()
			wait time.Duration
			want int32
		}{
			{c.resume, 40 * time.Second, 0},
			{c.pause, time.Hour, 0},
			{c.pause, time.Hour, 0},
			{c.resume, 19 * time.Second, 0},
			{c.resume, 2 * time.Second, 1},
			{c.pause, time.Hour, 1},
			{c.resume, time.Hour, 1},
		} {
			step.do()
			time.Sleep(step.wait)
			if got := expiries.Load(); got != step.want {
				t.Fatalf("after step %d it has expired %d times, want %d", i, got, step.want)
			}
		}
	})
}
