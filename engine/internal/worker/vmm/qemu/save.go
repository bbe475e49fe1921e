package qemu

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"runtime"
	"sync/atomic"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/internal/worker/vmm"
)

// The kernel tells which pages QEMU has written since it started, but not which since the last save: soft-dirty bits
// are optional, and QEMU offers its own dirty log only to a migration. So a save hashes the written pages, and writes
// those whose hashes differ from the previous save's.

// hashSeed is secret, so that no data in a guest can be made to collide.
var hashSeed = rand.Uint64()

// batchHashes has a hash of each written page of a batch, and zero for the others.
type batchHashes [batchPages]uint64

// pageHashes describes a saved memory file, by the offset of each batch. It is not changed once its save has ended.
type pageHashes map[int64]*batchHashes

// memorySaver saves the memory of one process. It keeps its hashes in memory alone: after a restart of the engine, the
// first save compares the pages with the previous file instead.
type memorySaver struct {
	// saved describes the last save's file, and the one that it started from, in case the caller discards the last.
	saved map[disk.Version]pageHashes
}

// save writes to.Memory. The process maps the file at path, which it knows as mappedAs.
func (s *memorySaver) save(ctx context.Context, pid int, path, mappedAs string, to vmm.Snapshot, whilePaused vmm.WhilePaused) error {
	previous := cmp.Or(to.Previous, path)
	version := disk.VersionOf(previous)
	if err := disk.Clone(previous, to.Memory); err != nil {
		return err
	}
	output, err := os.OpenFile(to.Memory, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer output.Close()
	writer := pageWriter{output: output, known: s.saved[version]}
	writer.compare = writer.known == nil && version != disk.VersionOf(path)
	var hashes pageHashes
	err = whilePaused(func() (err error) {
		if writer.memory, err = openGuestMemory(pid, mappedAs); err != nil {
			return err
		}
		hashes, err = writer.writeAll(ctx)
		return errors.Join(err, writer.memory.close())
	})
	if err := errors.Join(err, output.Close()); err != nil {
		return err
	}
	s.saved = map[disk.Version]pageHashes{version: writer.known, disk.VersionOf(to.Memory): hashes}
	return nil
}

// pageWriter brings a copy of the previous memory file up to date.
type pageWriter struct {
	memory *guestMemory
	output *os.File
	// known describes the previous file. With compare nothing is known of it, and it is read.
	known   pageHashes
	compare bool
}

func (w pageWriter) writeAll(ctx context.Context) (pageHashes, error) {
	// A worker takes many adjacent batches at once, since those share the lock of a page table.
	const maxWorkers, stride = 8, 16
	batches := w.memory.batches
	results := make([]*batchHashes, len(batches))
	var taken atomic.Int64
	var group errgroup.Group
	for range min(runtime.GOMAXPROCS(0), maxWorkers) {
		group.Go(func() (err error) {
			data := make([]byte, batchPages*pageSize)
			for end := 0; end < len(batches); {
				end = int(taken.Add(stride))
				for i := end - stride; i < min(end, len(batches)); i++ {
					results[i], err = w.write(batches[i], data)
					if err := cmp.Or(err, ctx.Err()); err != nil {
						return err
					}
				}
			}
			return nil
		})
	}
	err, hashes := group.Wait(), pageHashes{}
	for i, result := range results {
		if result != nil {
			hashes[batches[i].offset] = result
		}
	}
	return hashes, err
}

// write writes a batch's changed pages, through data. It returns the batch's hashes, or nil if it has no written page.
func (w pageWriter) write(b batch, data []byte) (*batchHashes, error) {
	written, err := w.memory.readWritten(b, data)
	if err != nil || written == (pageSet{}) {
		return nil, err
	}
	var before, now batchHashes
	if known := w.known[b.offset]; known != nil {
		before = *known
	}
	var changed pageSet
	for page := range b.pages {
		if written[page] {
			now[page] = xxh3.HashSeed(pageOf(data, page), hashSeed) | 1
			changed[page] = now[page] != before[page]
		}
	}
	if now == before {
		return w.known[b.offset], nil
	}
	if w.compare {
		saved := make([]byte, b.pages*pageSize)
		if _, err := w.output.ReadAt(saved, b.offset); err != nil {
			return nil, err
		}
		for page := range b.pages {
			changed[page] = changed[page] && !bytes.Equal(pageOf(data, page), pageOf(saved, page))
		}
	}
	for start, end := range changed.runs {
		if _, err := w.output.WriteAt(data[start:end], b.offset+int64(start)); err != nil {
			return nil, err
		}
	}
	return new(now), nil
}

func pageOf(data []byte, page int) []byte { return data[page*pageSize:][:pageSize] }
