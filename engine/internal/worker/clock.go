package worker

import (
	"context"
	"errors"
	"math"
	"os"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/workerapi"
)

// syncClocks sets the guests' clocks at the start, and whenever the host's clock jumps, as it does when the host wakes from
// sleep. The kernel reports a jump by canceling a timer that is set for the far future.
func (w *Worker) syncClocks(ctx context.Context) error {
	fd, err := unix.TimerfdCreate(unix.CLOCK_REALTIME, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("timerfd_create", err)
	}
	timer := os.NewFile(uintptr(fd), "timerfd")
	defer timer.Close()
	never := unix.ItimerSpec{Value: unix.NsecToTimespec(math.MaxInt64)}
	if err := unix.TimerfdSettime(fd, unix.TFD_TIMER_ABSTIME|unix.TFD_TIMER_CANCEL_ON_SET, &never, nil); err != nil {
		return os.NewSyscallError("timerfd_settime", err)
	}
	defer context.AfterFunc(ctx, func() { timer.Close() })()
	for {
		w.setClocks(ctx)
		if _, err := timer.Read(make([]byte, 8)); ctx.Err() != nil {
			return nil
		} else if !errors.Is(err, unix.ECANCELED) {
			return err
		}
	}
}

// setClocks skips sandboxes that do not run: each gets the time when it next runs.
func (w *Worker) setClocks(ctx context.Context) {
	var setting errgroup.Group
	setting.SetLimit(32)
	for _, s := range w.all() {
		if s.Record().Phase != workerapi.PhaseRunning {
			continue
		}
		setting.Go(func() error {
			return s.CallGuest(ctx, func(ctx context.Context, m *machine.Machine) error { return m.SetClock(ctx) })
		})
	}
	if err := setting.Wait(); err != nil && ctx.Err() == nil && !workerapi.ErrAsleep.In(err) {
		w.deps.Log.Warn("cannot set a guest's clock", "error", err)
	}
}
