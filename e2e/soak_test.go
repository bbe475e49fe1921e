//go:build e2e

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"

	"golang.org/x/sync/errgroup"

	h "example.com/space/e2e/internal/harness"
)

// A life is one lifecycle. It starts from a sandbox whose file "mark" holds the sandbox's id.
var lives = []func(*testing.T, *h.Engine, h.Sandbox){
	func(_ *testing.T, _ *h.Engine, box h.Sandbox) { box.Spawn("yes") },
	func(_ *testing.T, _ *h.Engine, box h.Sandbox) { box.Do("pause") },
	func(_ *testing.T, _ *h.Engine, box h.Sandbox) { box.Do("suspend") },
	func(t *testing.T, _ *h.Engine, box h.Sandbox) {
		box.Do("suspend")
		h.Equal(t, "the mark after a wake", box.Sh("cat mark"), box.ID)
	},
	func(t *testing.T, _ *h.Engine, box h.Sandbox) {
		h.Equal(t, "the mark in a fork", box.Fork()[0].Sh("cat mark"), box.ID)
	},
	func(t *testing.T, _ *h.Engine, box h.Sandbox) {
		snapshot := box.Snapshot()
		box.Sh("rm mark")
		box.Do("rollback", snapshot)
		h.Equal(t, "the mark after a rollback", box.Sh("cat mark"), box.ID)
	},
	func(t *testing.T, own *h.Engine, box h.Sandbox) {
		h.Equal(t, "the bytes of output", len(own.Must(t, "exec", box.ID, "--", "head", "-c", "2000000", "/dev/zero")), 2_000_000)
	},
}

func TestSoak(t *testing.T) {
	count, _ := strconv.Atoi(os.Getenv("SPACE_E2E_SOAK"))
	if count < 1 {
		t.Skip("takes many minutes: run `make soak`")
	}
	direct(t)
	own := suite.OwnEngine(t, "soak")
	own.Host(t)
	own.Up(t)
	own.Must(t, "pool", "set", "base", "0")
	live := func(chosen []int) {
		const atOnce = 3
		var running errgroup.Group
		running.SetLimit(atOnce)
		for _, life := range chosen {
			running.Go(func() error {
				t.Run(fmt.Sprint("life-", life), func(t *testing.T) {
					box := own.Create(t)
					box.Sh("echo " + box.ID + " > mark")
					lives[life](t, own, box)
				})
				return nil
			})
		}
		h.Check(t, running.Wait())
	}
	random := rand.New(rand.NewPCG(1, 1))
	live(random.Perm(len(lives))) // Whatever is made once is made before the first look.
	before := own.FootprintAtRest(t)

	own.Must(t, "pool", "set", "base", "2")
	chosen := make([]int, count)
	for i := range chosen {
		chosen[i] = random.IntN(len(lives))
	}
	live(chosen)
	own.Must(t, "pool", "set", "base", "0")
	h.AwaitNone(t, func() []string { return own.FootprintAtRest(t).Beyond(before) })
	t.Logf("before: %+v\nafter %d lives: %+v", before, count, own.FootprintAtRest(t))
	purge(t, own)
}
