package firecracker

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc64"
	"io"
	"os"
)

// maxStateBytes is Firecracker's own limit on a state file.
const maxStateBytes = 10_000_000

// stateMagic starts a state file of x86-64: a column of one 64-bit integer, not packed.
var stateMagic = binary.LittleEndian.AppendUint64([]byte{0}, 0x0710_1984_8664_0000)

// The sizes of KVM's structures, which are part of Linux's ABI.
const (
	listHeaderSize = 8   // kvm_cpuid2 and kvm_msrs, without their entries
	cpuidEntrySize = 40  // kvm_cpuid_entry2
	msrEntrySize   = 16  // kvm_msr_entry
	debugRegsSize  = 128 // kvm_debugregs
	lapicSize      = 1024
	mpStateSize    = 4
	regsSize       = 144
	sregsSize      = 312
)

// maxEntries is KVM's limit on a list of CPUID entries or of MSRs. Firecracker saves two such lists of MSRs for a vCPU.
const (
	maxEntries  = 256
	maxMSRLists = 16
)

// savedState is the content of a state file, without its checksum.
type savedState []byte

func readState(path string) (savedState, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxStateBytes))
	if err != nil {
		return nil, err
	}
	return parseState(content)
}

func parseState(content []byte) (savedState, error) {
	if !bytes.HasPrefix(content, stateMagic) {
		return nil, errors.New("it is not in a known format of Firecracker's")
	}
	state := savedState(content[:len(content)-crc64.Size])
	if !bytes.HasSuffix(content, state.checksum()) {
		return nil, errors.New("its checksum is wrong")
	}
	return state, nil
}

var jonesTable = crc64.MakeTable(0x95ac9329ac4bc9b5)

// checksum is CRC-64/Jones, which lacks the two inversions that package crc64 makes.
func (s savedState) checksum() []byte {
	return binary.LittleEndian.AppendUint64(nil, ^crc64.Update(^uint64(0), jonesTable, s))
}

// content is the state as a file.
func (s savedState) content() []byte { return append(s[:len(s):len(s)], s.checksum()...) }

// savedCPUs is KVM's structures of all vCPUs. They are slices of the savedState, so an edit changes that.
type savedCPUs struct {
	cpuidEntries, msrEntries, sregs [][]byte
}

// cpus finds the list of that many vCPUs. What comes before it changes between Firecracker's versions, and cannot be
// skipped without its schema, so every offset is tried. A guest chooses a part of the state, such as its vector
// registers, and could imitate the list there: a second match is therefore an error.
func (s savedState) cpus(count int) (savedCPUs, error) {
	var matches []savedCPUs
	for offset, first := range s {
		if int(first) != count {
			continue
		}
		if cpus, ok := readCPUs(&columns{rest: s[offset+1:]}, count); ok {
			matches = append(matches, cpus)
		}
	}
	if len(matches) != 1 {
		return savedCPUs{}, fmt.Errorf("it has %d lists of %d vCPUs instead of one", len(matches), count)
	}
	return matches[0], nil
}

// readCPUs follows Firecracker's VcpuState as far as its sregs.
func readCPUs(c *columns, count int) (cpus savedCPUs, ok bool) {
	c.skipStructs(count, listHeaderSize)
	cpus.cpuidEntries = c.structs(c.totalLength(count, 1, maxEntries), cpuidEntrySize)

	msrLists := c.totalLength(count, 1, maxMSRLists)
	c.skipStructs(msrLists, listHeaderSize)
	cpus.msrEntries = c.structs(c.totalLength(msrLists, 0, maxEntries), msrEntrySize)

	for _, size := range []int{debugRegsSize, lapicSize, mpStateSize, regsSize} {
		c.skipStructs(count, size)
	}
	cpus.sregs = c.structs(count, sregsSize)
	return cpus, !c.failed
}
