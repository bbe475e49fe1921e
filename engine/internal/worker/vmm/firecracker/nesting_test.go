package firecracker

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

var le = binary.LittleEndian

// packBytes writes a column of bytes as bitcode does: in the smallest base that holds them, less their minimum if that helps.
func packBytes(values []byte) []byte {
	if len(values) <= 2 {
		return values
	}
	packingFor := func(most byte) int {
		return 5 - slices.IndexFunc([]int{2, 3, 4, 6, 16, 256}, func(base int) bool { return int(most) < base })
	}
	least, most := slices.Min(values), slices.Max(values)
	packing := packingFor(most)
	out := []byte{byte(2 * packing)}
	if better := packingFor(most - least); better > packing && len(values) > 5 {
		packing, out = better, []byte{byte(2*better - 1), least}
	} else {
		least = 0
	}
	if packing == 0 {
		return append(out, values...)
	}
	for digits := range slices.Chunk(values, bytePackings[packing-1].digits) {
		packed := 0
		for _, digit := range slices.Backward(digits) {
			packed = packed*bytePackings[packing-1].base + int(digit-least)
		}
		out = append(out, byte(packed))
	}
	return out
}

func packLengths(lengths ...int) []byte {
	var short, long []byte
	for _, length := range lengths {
		if short = append(short, byte(min(length, 255))); length >= 255 {
			long = le.AppendUint16(long, uint16(length))
		}
	}
	if len(long) == 0 {
		return packBytes(short)
	}
	return slices.Concat(packBytes(short), []byte{4}, long)
}

func packStructs(size int, content []byte) []byte {
	return append(packLengths(slices.Repeat([]int{size}, len(content)/size)...), packBytes(content)...)
}

// packCPUs encodes a list of vCPUs. The seed picks all that has no bearing on nested virtualization.
func packCPUs(seed byte, count int, nesting bool) []byte {
	source := rand.NewChaCha8([32]byte{seed})
	random := rand.New(source)
	noise := func(size int) []byte {
		data := make([]byte, size)
		_, _ = source.Read(data)
		return data
	}
	withBits := func(data []byte, offset int, bits uint32) []byte {
		value := le.Uint32(data[offset:]) &^ bits
		if nesting {
			value |= bits
		}
		le.PutUint32(data[offset:], value)
		return data
	}
	entry := func(key uint32, size int) []byte { return append(le.AppendUint32(nil, key), noise(size-4)...) }
	var cpuid, msrs, sregs []byte
	var cpuidLengths, msrLengths []int
	for range count {
		leaves, others := random.IntN(80), random.IntN(255)
		cpuid = append(cpuid, withBits(entry(1, 40), 20, 1<<5)...)
		for leaf := range leaves {
			cpuid = append(cpuid, entry(uint32(leaf+2), 40)...)
		}
		cpuid = append(cpuid, withBits(entry(0x8000_0001, 40), 20, 1<<2)...)
		for index := range others {
			msrs = append(msrs, entry(uint32(0x100+index), 16)...)
		}
		msrs = append(msrs, withBits(entry(0x3a, 16), 8, 0b110)...)
		cpuidLengths, msrLengths = append(cpuidLengths, leaves+2), append(msrLengths, others+1, 0)
		sregs = append(sregs, withBits(withBits(noise(312), 248, 1<<13), 264, 1<<12)...)
	}
	return slices.Concat(
		[]byte{byte(count)}, packStructs(8, noise(8*count)), packLengths(cpuidLengths...), packStructs(40, cpuid),
		packLengths(slices.Repeat([]int{2}, count)...), packStructs(8, noise(16*count)), packLengths(msrLengths...), packStructs(16, msrs),
		packStructs(128, noise(128*count)), packStructs(1024, noise(1024*count)), packStructs(4, make([]byte, 4*count)),
		packStructs(144, noise(144*count)), packStructs(312, sregs),
	)
}

func stateFileOf(parts ...[]byte) []byte {
	return savedState(slices.Concat(stateMagic, slices.Concat(parts...))).content()
}

func TestRemovingNestingChangesNothingElse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		seed, count, nesting := rapid.Byte().Draw(t, "seed"), rapid.IntRange(1, 32).Draw(t, "vCPUs"), rapid.Bool().Draw(t, "nesting")
		before, after := rapid.SliceOf(rapid.Byte()).Draw(t, "before"), rapid.SliceOf(rapid.Byte()).Draw(t, "after")
		state, err := parseState(stateFileOf(before, packCPUs(seed, count, nesting), after))
		if err == nil {
			err = removeNesting(state, count)
		}
		if err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(state.content(), stateFileOf(before, packCPUs(seed, count, false), after)) {
			t.Fatal("the state is not that of the same vCPUs without nested virtualization")
		}
	})
}

func TestAStateThatIsNotUnderstoodIsRefused(t *testing.T) {
	cpus := packCPUs(1, 2, true)
	damaged := stateFileOf(cpus)
	damaged[len(damaged)/2]++
	for name, content := range map[string][]byte{
		"empty":            nil,
		"another format":   savedState(cpus).content(),
		"a wrong checksum": damaged,
		"cut short":        stateFileOf(cpus[:len(cpus)-1]),
		"other vCPUs":      stateFileOf(packCPUs(1, 3, true)),
		"an imitated list": stateFileOf(cpus, packCPUs(2, 2, false)),
		"a missing leaf":   stateFileOf(bytes.Replace(cpus, le.AppendUint32(nil, 0x8000_0001), le.AppendUint32(nil, 0x8000_0002), 1)),
	} {
		from, to := filepath.Join(t.TempDir(), "from"), filepath.Join(t.TempDir(), "to")
		if err := os.WriteFile(from, content, 0o444); err != nil {
			t.Fatal(err)
		}
		err := copyWithoutNesting(from, to, 2)
		if _, missing := os.Stat(to); err == nil || missing == nil {
			t.Errorf("%s: the error is %v, and that of the copy %v", name, err, missing)
		}
	}
}

func TestChecksumIsCRC64Jones(t *testing.T) {
	if got := le.Uint64(savedState("123456789").checksum()); got != 0xe9c6d914c4b8d9ca {
		t.Errorf("the check value is %#x", got)
	}
}

func TestLongLengthsInEachWidth(t *testing.T) {
	for encoded, want := range map[string]int{
		"00ffff": 0, // cut short
		"00ffffffffffff" + "053801000000000000" + "0a00":     6 * 312,
		"00ffffffffffff" + "04" + "380138013801380138013801": 6 * 312,
		"00010101ff0101" + "02" + "00000100":                 5 + 1<<16,
		"00010101ff0101" + "00" + "ffffffffffffffff":         0,
	} {
		data, _ := hex.DecodeString(encoded)
		c := columns{rest: data}
		if got := c.totalLength(6, 1, 1<<16); got != want || c.failed != (want == 0) {
			t.Errorf("%s adds up to %d (failed: %t), want %d", encoded, got, c.failed, want)
		}
	}
}

func FuzzRemoveNesting(f *testing.F) {
	f.Add(packCPUs(0, 1, true), uint8(1))
	f.Add(packCPUs(0, 6, true), uint8(6))
	f.Fuzz(func(t *testing.T, data []byte, count uint8) {
		state := savedState(bytes.Clone(data))
		if removeNesting(state, int(count)) != nil {
			return
		}
		for i := range data {
			if state[i]&^data[i] != 0 {
				t.Fatalf("byte %d went from %#x to %#x", i, data[i], state[i])
			}
		}
	})
}
