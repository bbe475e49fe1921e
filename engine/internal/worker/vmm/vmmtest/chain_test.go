package vmmtest

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	captures "example.com/space/engine/internal/worker/capture"
	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/worker/machine"
	"example.com/space/engine/internal/worker/vmm"
)

// savesAChain compares each of a VM's captures with the VMM's own mapping of the guest's memory. Whatever can happen
// between two captures happens once, in a seeded order.
func (s *suite) savesAChain(t *testing.T) {
	ctx, random := t.Context(), rand.New(rand.NewPCG(1, 1))
	// A page that is reported free need not be saved as it is, so this guest does without its balloon.
	unreported := s.start(t, s.origin.spec(), "unreported")
	shell(t, unreported, `cd /sys/bus/virtio/drivers/virtio_balloon; for d in virtio*; do [ ! -e $d ] || echo $d >unbind; done`)
	origin := s.save(t, unreported)
	m := s.start(t, origin.spec(), "chain")
	scribble := func() {
		shell(t, m, fmt.Sprintf("dd if=/dev/urandom of=/dev/shm/chain conv=notrunc bs=4k seek=%d count=%d",
			random.IntN(500), 1+random.IntN(500)))
	}
	// The guest writes on both sides of the pause, while the save is under way.
	take := func(saving context.Context, inPause vmm.WhilePaused) (string, error) {
		dir, err := os.MkdirTemp(s.Dir, "")
		Must(t, err)
		about := captures.About{Resources: size, BaseMemory: origin.snapshot.Memory}
		return dir, captures.Take(saving, m, dir, about, func(save func() error) error {
			scribble()
			Must(t, m.Freeze(ctx, false))
			err := inPause(save)
			Must(t, m.Thaw(ctx, machine.Identity{}))
			scribble()
			return err
		})
	}
	var last string
	between := []func(){
		func() {},
		func() { Must(t, os.RemoveAll(last)) },
		func() { // as for a fork
			_, err := take(ctx, vmm.AlreadyPaused)
			Must(t, err)
		},
		func() {
			brief, cancel := context.WithCancel(ctx)
			defer cancel()
			_, err := take(brief, func(save func() error) error {
				time.AfterFunc(time.Duration(2+random.IntN(10))*time.Millisecond, cancel)
				return save()
			})
			t.Log("a save that may be interrupted gave", err)
		},
		func() {
			m.Detach()
			adopted, err := s.Adopt(m.ID())
			Must(t, err)
			t.Cleanup(adopted.Detach)
			m = adopted
		},
	}
	for _, event := range append([]int{0}, random.Perm(len(between))...) {
		between[event]()
		var mapped string
		dir, err := take(ctx, func(save func() error) error {
			defer func() { mapped = hashMapping(t, m, origin.snapshot.Memory) }()
			return save()
		})
		Must(t, err)
		_, sealErr := captures.Seal(ctx, dir)
		saved, err := captures.Open(dir)
		Must(t, errors.Join(sealErr, err))
		Must(t, errors.Join(saved.SetPrevious(m), saved.Verify(ctx)))
		if hashFile(t, saved.Snapshot().Memory) != mapped {
			t.Fatalf("after event %d, the capture differs from the guest's memory", event)
		}
		last = dir
	}
}

// hashMapping is hashFile for a file as a VMM sees it in its private mapping.
func hashMapping(t *testing.T, m *machine.Machine, file string) string {
	maps, mapsErr := os.ReadFile(procPath(m, "maps"))
	memory, err := os.Open(procPath(m, "mem"))
	Must(t, errors.Join(mapsErr, err))
	defer memory.Close()
	sum := sha256.New()
	for line := range strings.Lines(string(maps)) {
		var start, end int64
		var inode uint64
		var skipped string
		_, err := fmt.Sscanf(line, "%x-%x %s %s %s %d", &start, &end, &skipped, &skipped, &skipped, &inode)
		if err == nil && inode == disk.VersionOf(file).Inode && strings.HasSuffix(line, "/memory\n") {
			_, err := io.Copy(sum, io.NewSectionReader(memory, start, end-start))
			Must(t, err)
		}
	}
	return string(sum.Sum(nil))
}
