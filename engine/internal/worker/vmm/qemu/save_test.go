package qemu

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"example.com/space/engine/internal/worker/delta"
	"example.com/space/engine/internal/worker/disk/disktest"
	"example.com/space/engine/internal/worker/vmm"
)

// chainPages is more than one worker takes at once, and ends inside a batch.
const chainPages = 17*batchPages + 5

// chain saves a private mapping of this process, as it would QEMU's.
type chain struct {
	dir, mapped string
	memory      []byte
	saver       memorySaver
	saves       int
	// previous is the last save that was kept, and kept has the content of each.
	previous string
	kept     map[string][]byte
	// touched has the pages that were written since previous.
	touched map[int]bool
}

func check(t *rapid.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func newChain(t *rapid.T, pool string) *chain {
	dir, err := os.MkdirTemp(pool, "")
	c := &chain{dir: dir, mapped: filepath.Join(dir, "mapped"), kept: map[string][]byte{}, touched: map[int]bool{}}
	check(t, err, disktest.Write(c.mapped, 0, bytes.Repeat([]byte{1}, 200*pageSize)), os.Truncate(c.mapped, chainPages*pageSize))
	file, err := os.Open(c.mapped)
	check(t, err)
	defer file.Close()
	c.memory, err = unix.Mmap(int(file.Fd()), 0, chainPages*pageSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE)
	check(t, err)
	t.Cleanup(func() { check(t, unix.Munmap(c.memory), os.RemoveAll(dir)) })
	return c
}

func (c *chain) write(t *rapid.T) {
	first := rapid.SampledFrom([]int{0, batchPages - 2, 199, 16*batchPages - 1, chainPages - 4}).Draw(t, "near") +
		rapid.IntRange(0, 3).Draw(t, "after")
	count := min(rapid.SampledFrom([]int{1, 2, 3, 2 * batchPages}).Draw(t, "pages"), chainPages-first)
	pages := c.memory[first*pageSize:][:count*pageSize]
	// There are few contents, so that pages often return to an earlier one, or to the file's.
	switch content := rapid.ByteRange(0, 4).Draw(t, "content"); content {
	case 0, 1:
		copy(pages, bytes.Repeat([]byte{content}, len(pages)))
	case 2:
		pages[len(pages)-1] ^= 1
	default:
		_, _ = rand.NewChaCha8([32]byte{content}).Read(pages) // it never fails
	}
	for page := range count {
		c.touched[first+page] = true
	}
}

func (c *chain) save(ctx context.Context) (string, error) {
	c.saves++
	to := vmm.Snapshot{Memory: filepath.Join(c.dir, strconv.Itoa(c.saves)), Previous: c.previous}
	return to.Memory, c.saver.save(ctx, os.Getpid(), c.mapped, c.mapped, to, vmm.AlreadyPaused)
}

func expectContent(t *rapid.T, path string, want []byte) {
	if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("%s is not the memory that was saved (%v)", path, err)
	}
}

func (c *chain) saveAndKeep(t *rapid.T) {
	path, err := c.save(t.Context())
	check(t, err)
	expectContent(t, path, c.memory)
	if c.previous != "" {
		own, err := delta.Pair{File: path, Base: c.previous}.Estimate(t.Context())
		if err != nil || own > int64(len(c.touched))*pageSize {
			t.Fatalf("it stores %d bytes (%v) for %d written pages", own, err, len(c.touched))
		}
	}
	c.previous, c.kept[path] = path, slices.Clone(c.memory)
	clear(c.touched)
}

func (c *chain) saveAndDiscard(t *rapid.T) {
	path, err := c.save(t.Context())
	check(t, err)
	expectContent(t, path, c.memory)
	check(t, os.Remove(path))
}

// endsLater is a context that ends at one of the later calls of Err.
type endsLater struct {
	context.Context
	calls atomic.Int32
	end   context.CancelFunc
}

func (e *endsLater) Err() error {
	if e.calls.Add(-1) < 0 {
		e.end()
	}
	return e.Context.Err()
}

func (c *chain) saveInterrupted(t *rapid.T) {
	ctx := new(endsLater)
	ctx.Context, ctx.end = context.WithCancel(t.Context())
	defer ctx.end()
	ctx.calls.Store(rapid.Int32Range(0, 16).Draw(t, "checks before the end"))
	path, err := c.save(ctx)
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("an interrupted save gave %v", err)
	}
	check(t, os.Remove(path))
}

func TestAChainOfSavesHasExactlyTheMemory(t *testing.T) {
	pool := disktest.Pool(t)
	if err := flag.Set("rapid.checks", "15"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		c := newChain(t, pool)
		t.Repeat(map[string]func(*rapid.T){
			"write":              c.write,
			"write more":         c.write,
			"save":               c.saveAndKeep,
			"save and discard":   c.saveAndDiscard,
			"interrupt a save":   c.saveInterrupted,
			"restart the engine": func(*rapid.T) { c.saver = memorySaver{} },
			"lose the previous":  func(*rapid.T) { c.previous = "" },
		})
		c.saveAndKeep(t)
		for path, want := range c.kept {
			expectContent(t, path, want)
		}
	})
}
