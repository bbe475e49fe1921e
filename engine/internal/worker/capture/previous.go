package capture

import (
	"errors"
	"os"
	"path/filepath"

	"example.com/space/engine/internal/worker/delta"
	"example.com/space/engine/internal/worker/disk"
	"example.com/space/engine/lib/durable"
)

// A machine keeps the memory of its previous capture: the last that was sealed, or else the one that it was restored
// from. Its next capture starts as a reflink of that memory, and updates that checksum, so both cost only what has
// changed since. Each capture still has all its blocks, and can be removed at any time.
const (
	previousRecordFile   = "previous.json"
	previousRecordFormat = 1
	previousMemoryFile   = "previous-memory" // also in a capture, until it is sealed
)

// previous is the checksum of one version of a memory file against one version of its base.
type previous struct {
	Memory disk.Version `json:"memory"`
	Base   disk.Version `json:"base"`
	Sum    delta.Sum    `json:"sum"`
}

// SetPrevious makes a capture the previous one of the machine that saved it, or that was restored from it. The capture
// must have just been sealed or verified. A failure only makes the next capture slower and larger.
func (c *Capture) SetPrevious(m Machine) error {
	if c.record.Seal == nil || c.record.Seal.Memory == nil {
		return nil
	}
	memory, link := c.path(memoryFile), filepath.Join(m.Dir(), previousMemoryFile)
	known := previous{Memory: disk.VersionOf(memory), Base: disk.VersionOf(c.BaseMemory), Sum: *c.record.Seal.Memory}
	return errors.Join(os.RemoveAll(link), os.Link(memory, link),
		durable.WriteRecord(filepath.Join(m.Dir(), previousRecordFile), previousRecordFormat, known))
}

// linkPrevious gives a new capture its machine's previous memory, and returns the link. It returns "" if there is
// none, or if that file or the base has been written since.
func (c *Capture) linkPrevious(m Machine, baseMemory string) string {
	memory, link := filepath.Join(m.Dir(), previousMemoryFile), c.path(previousMemoryFile)
	known, err := durable.ReadRecord[previous](filepath.Join(m.Dir(), previousRecordFile), previousRecordFormat)
	if err != nil || !known.describes(memory, baseMemory) || os.Link(memory, link) != nil {
		return ""
	}
	c.record.Previous = &known
	return link
}

func (p *previous) describes(memory, base string) bool {
	return p != nil && p.Memory == disk.VersionOf(memory) && p.Base == disk.VersionOf(base)
}
