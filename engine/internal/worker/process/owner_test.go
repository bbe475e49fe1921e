package process

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOwnerHoldsTheProcessBack(t *testing.T) {
	for name, test := range map[string]struct {
		act   func(*owner, lease)
		freed bool
	}{
		"while it lags":          {func(o *owner, t lease) { time.Sleep(time.Hour) }, false},
		"until it catches up":    {func(o *owner, t lease) { o.advance(t, 1) }, true},
		"until it is released":   {func(o *owner, t lease) { o.release() }, true},
		"just after a cut":       {func(o *owner, t lease) { o.disconnect(t); time.Sleep(ownerGrace - time.Second) }, false},
		"until the grace ends":   {func(o *owner, t lease) { o.disconnect(t); time.Sleep(ownerGrace + time.Second) }, true},
		"again when it returns":  {func(o *owner, t lease) { o.disconnect(t); o.acquire(0); time.Sleep(time.Hour) }, false},
		"however long it sleeps": {func(o *owner, t lease) { o.disconnect(t); o.stopGrace(); time.Sleep(time.Hour) }, false},
		"after a cut in its sleep": {
			func(o *owner, t lease) {
				o.stopGrace()
				o.disconnect(t)
				time.Sleep(time.Hour)
				o.renewGrace()
				time.Sleep(ownerGrace - time.Second)
			}, false},
		"for one grace after a wake": {
			func(o *owner, t lease) {
				o.disconnect(t)
				o.stopGrace()
				o.renewGrace()
				time.Sleep(ownerGrace + time.Second)
			}, true},
		"for a stand-in":                {func(o *owner, t lease) { o.release(); o.attachIfFree(0); time.Sleep(time.Hour) }, false},
		"until the stand-in leaves":     {func(o *owner, t lease) { o.release(); o.detach(o.attachIfFree(0)) }, true},
		"whoever else comes and leaves": {func(o *owner, t lease) { o.detach(o.attachIfFree(maxOwnerLag)) }, false},
		"whatever its earlier connection does": {
			func(o *owner, t lease) {
				o.acquire(0)
				o.advance(t, maxOwnerLag)
				o.disconnect(t)
				time.Sleep(time.Hour)
			}, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				o := newOwner()
				first := o.acquire(0)
				freed := make(chan error, 1)
				go func() { freed <- o.await(t.Context(), maxOwnerLag) }()
				test.act(o, first)
				synctest.Wait()
				if got := len(freed) == 1; got != test.freed {
					t.Errorf("freed is %v, want %v", got, test.freed)
				}
			})
		})
	}
}
