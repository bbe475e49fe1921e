package firecracker

import (
	"bytes"
	"slices"
)

// columns reads the part of bitcode 0.6, the encoding of Firecracker's state file, that KVM's structures use.
// The encoding is not self-describing: it stores each field of a list's elements as one column, whose
// count the reader must know, and packs a column whose values are close together.
//
// After a read that does not fit the data, failed is set and every read returns nothing.
type columns struct {
	rest   []byte
	failed bool
}

func (c *columns) require(ok bool) bool {
	c.failed = c.failed || !ok
	return !c.failed
}

func (c *columns) take(size int) []byte {
	if !c.require(size <= len(c.rest)) {
		return nil
	}
	taken := c.rest[:size:size]
	c.rest = c.rest[size:]
	return taken
}

// number reads a little-endian integer of that many bytes.
func (c *columns) number(size int) (n uint64) {
	for i, b := range c.take(size) {
		n |= uint64(b) << (8 * i)
	}
	return n
}

// header reads how a column is packed, and the minimum, of that many bytes, that was subtracted from its values.
func (c *columns) header(size int) (packing int, minimum uint64) {
	code := int(c.number(1))
	if code%2 == 1 {
		minimum = c.number(size)
	}
	return (code + 1) / 2, minimum
}

// bytePackings has, for each packing from 1 on, how many values share a byte as its digits, and in which base.
var bytePackings = []struct{ digits, base int }{{2, 16}, {3, 6}, {4, 4}, {5, 3}, {8, 2}}

// bytes reads a column of bytes. One that is not packed is returned in place, so that it can be edited.
func (c *columns) bytes(count int) (values []byte, inPlace bool) {
	if count <= 2 {
		return c.take(count), true
	}
	packing, minimum := c.header(1)
	if packing == 0 {
		return c.take(count), true
	}
	if !c.require(packing <= len(bytePackings)) {
		return nil, false
	}
	p := bytePackings[packing-1]
	for _, packed := range c.take((count + p.digits - 1) / p.digits) {
		for range min(p.digits, count-len(values)) {
			values = append(values, byte(minimum)+packed%byte(p.base))
			packed /= byte(p.base)
		}
	}
	return values, false
}

// integers reads a column of 64-bit integers, which each packing stores at half the width of the one before.
func (c *columns) integers(count int) (values []uint64) {
	if count == 0 {
		return nil
	}
	packing, minimum := c.header(8)
	width := 8 >> packing
	if !c.require(width > 0) {
		return nil
	}
	narrow := c
	if width == 1 {
		unpacked, _ := c.bytes(count)
		narrow = &columns{rest: unpacked}
	}
	for range count {
		values = append(values, minimum+narrow.number(width))
	}
	if c.failed {
		return nil
	}
	return values
}

// totalLength adds up the lengths of count lists, each from least to most. Those from 255 on are in a second column.
func (c *columns) totalLength(count, least, most int) (total int) {
	const large = 255
	short, _ := c.bytes(count)
	long := c.integers(bytes.Count(short, []byte{large}))
	for _, b := range short {
		length := uint64(b)
		if b == large && len(long) > 0 {
			length, long = long[0], long[1:]
		}
		if !c.require(uint64(least) <= length && length <= uint64(most)) {
			return 0
		}
		total += int(length)
	}
	return total
}

// skipStructs passes over count C structures of that size. Each is stored as a list of bytes.
func (c *columns) skipStructs(count, size int) { c.bytes(c.totalLength(count, size, size)) }

// structs returns count C structures of that size, as slices of the input.
func (c *columns) structs(count, size int) [][]byte {
	values, inPlace := c.bytes(c.totalLength(count, size, size))
	if !c.require(inPlace) {
		return nil
	}
	return slices.Collect(slices.Chunk(values, size))
}
