package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"example.com/space/engine"
)

// The floor is raw TCP on the link that the agent uses, between the host and a small program in a bare VM. The sender
// writes one buffer again and again, and the receiver reads into one and drops it: no pipe, file or framing. For cp, a
// third row shows what the guest's filesystem adds to that. It is not judged.
func init() {
	registerBulk("output", "A command's output, until its exit has arrived", "space SDK, from dd", 0.6, bulk.output, "from-memory", "")
	registerBulk("input", "A command's input, until its exit has arrived", "space SDK, to dd", 0.6, bulk.input, "to-memory", "")
	registerBulk("cp-in", "A whole process that copies one file in", "space cp", 0.6, bulk.copyIn, "to-memory", "to-file")
	registerBulk("cp-out", "A whole process that copies one cached file out", "space cp", 0.8, bulk.copyOut, "from-memory", "from-file")
}

// registerBulk takes the target as a share of raw TCP's rate.
func registerBulk(
	name, title, ours string, rate float64, take func(bulk, context.Context) (sample, error), raw, rawWithFile string,
) {
	register(name, comparison{
		title: title, target: 1 / rate, maxRounds: 10,
		contenders: func(ctx context.Context, r *rig) ([]contender, error) {
			sandbox, err := r.keepPair(ctx)
			b := bulk{rig: r, sandbox: sandbox, size: int64(r.BulkMiB) << 20}
			sized := fmt.Sprintf(", %d MiB", r.BulkMiB)
			contenders := []contender{
				{name: ours + sized, take: func(ctx context.Context) (sample, error) { return take(b, ctx) }},
				r.bare("raw TCP"+sized, fmt.Sprint(raw, " ", r.BulkMiB)),
			}
			if rawWithFile != "" {
				contenders = append(contenders, r.bare("the same, with a file in the guest", fmt.Sprint(rawWithFile, " ", r.BulkMiB)))
			}
			return contenders, err
		},
	})
}

type bulk struct {
	*rig
	sandbox engine.SandboxID
	size    int64
}

const bulkFile = "bulk"

func (b bulk) inGuest() string { return string(b.sandbox) + ":" + bulkFile }

func (b bulk) noise() io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), b.size) }

func (b bulk) whole(arrived int64) error {
	if arrived != b.size {
		return fmt.Errorf("%d of %d bytes arrived", arrived, b.size)
	}
	return nil
}

type byteCount int64

func (c *byteCount) Write(data []byte) (int, error) {
	*c += byteCount(len(data))
	return len(data), nil
}

func (b bulk) output(ctx context.Context) (sample, error) {
	start := time.Now()
	session, err := b.api.Exec(ctx, b.sandbox, engine.CreateCommand{Command: []string{"dd", "if=/dev/zero", "bs=1M", fmt.Sprint("count=", b.BulkMiB), "status=none"}})
	if err != nil {
		return sample{}, err
	}
	defer session.Close()
	var arrived byteCount
	_, err = session.Copy(&arrived, nil)
	return sample{took: time.Since(start)}, errors.Join(err, b.whole(int64(arrived)))
}

func (b bulk) input(ctx context.Context) (sample, error) {
	buffer := bytes.Repeat([]byte{1}, 1<<20)
	start := time.Now()
	session, err := b.api.Exec(ctx, b.sandbox, engine.CreateCommand{Command: []string{"dd", "of=/dev/null", "bs=1M"}, Stdin: true})
	if err != nil {
		return sample{}, err
	}
	defer session.Close()
	go func() { // a failure shows in dd's count
		stdin := session.Stdin()
		defer stdin.Close()
		for range b.BulkMiB {
			if _, err := stdin.Write(buffer); err != nil {
				return
			}
		}
	}()
	var said strings.Builder
	_, err = session.Copy(nil, &said)
	taken := sample{took: time.Since(start)}
	if err == nil && !strings.Contains(said.String(), fmt.Sprintf("\n%d bytes", b.size)) {
		err = fmt.Errorf("of %d bytes, dd said %q", b.size, &said)
	}
	return taken, err
}

// copyIn creates its source file in the first sample, which is not counted. copyOut does the same.
func (b bulk) copyIn(ctx context.Context) (sample, error) {
	source := filepath.Join(b.dir, "bulk-source")
	if _, err := os.Stat(source); err != nil {
		file, err := os.Create(source)
		if err != nil {
			return sample{}, err
		}
		_, err = io.Copy(file, b.noise())
		if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
			return sample{}, err
		}
	}
	taken, err := timeProcess(b.space(ctx, "cp", source, b.inGuest()))
	if err != nil {
		return sample{}, err
	}
	files := b.api.Files(b.sandbox)
	copied, err := files.Stat(ctx, bulkFile, false)
	return taken, errors.Join(err, b.whole(copied.Size), files.Remove(ctx, bulkFile, false))
}

func (b bulk) copyOut(ctx context.Context) (sample, error) {
	files, dest := b.api.Files(b.sandbox), filepath.Join(b.dir, "bulk-copy")
	if _, err := files.Stat(ctx, bulkFile, false); err != nil {
		_, err := files.Write(ctx, bulkFile, b.noise(), 0)
		if err := errors.Join(err, b.run(ctx, b.sandbox, "sync")); err != nil {
			return sample{}, err
		}
	}
	taken, err := timeProcess(b.space(ctx, "cp", b.inGuest(), dest))
	if err != nil {
		return sample{}, err
	}
	copied, err := os.Stat(dest)
	if err != nil {
		return sample{}, err
	}
	return taken, errors.Join(b.whole(copied.Size()), os.Remove(dest))
}
