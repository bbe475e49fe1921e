package tarfs

import (
	"archive/tar"
	"maps"
	"slices"
	"strconv"
	"time"
)

// headerEncoder writes tar headers in the PAX format. tar.Writer refuses the records of a sparse file, and in an emulated
// guest its PAX headers cost more than the small files that they describe.
type headerEncoder struct {
	records, encoded []byte
}

// encode returns a header's blocks, which are valid until the next call.
func (e *headerEncoder) encode(header *tar.Header) []byte {
	e.records = e.records[:0]
	var block ustarBlock
	e.text(block[0:100], "path", header.Name)
	e.number(block[100:108], "", header.Mode)
	e.number(block[108:116], "uid", int64(header.Uid))
	e.number(block[116:124], "gid", int64(header.Gid))
	e.number(block[124:136], "size", header.Size)
	if fits := putOctal(block[136:148], header.ModTime.Unix()); !fits || header.ModTime.Nanosecond() != 0 {
		e.time("mtime", header.ModTime)
	}
	if !header.AccessTime.IsZero() {
		e.time("atime", header.AccessTime)
	}
	e.text(block[157:257], "linkpath", header.Linkname)
	e.text(block[265:296], "uname", header.Uname)
	e.text(block[297:328], "gname", header.Gname)
	e.number(block[329:337], "", header.Devmajor)
	e.number(block[337:345], "", header.Devminor)
	if len(header.PAXRecords) > 0 {
		for _, key := range slices.Sorted(maps.Keys(header.PAXRecords)) {
			e.record(key, header.PAXRecords[key])
		}
	}

	e.encoded = e.encoded[:0]
	if len(e.records) > 0 {
		var extension ustarBlock
		copy(extension[:], "PaxHeader")
		putOctal(extension[100:108], 0o644)
		putOctal(extension[124:136], int64(len(e.records)))
		e.encoded = append(e.encoded, extension.seal(tar.TypeXHeader)...)
		e.encoded = append(append(e.encoded, e.records...), zeros[:padding(int64(len(e.records)))]...)
	}
	e.encoded = append(e.encoded, block.seal(header.Typeflag)...)
	return e.encoded
}

// text fills a field, and adds a record if the value is too long for it.
func (e *headerEncoder) text(field []byte, key, value string) {
	if copy(field, value) < len(value) {
		e.record(key, value)
	}
}

// number fills a numeric field, and adds a record if the value does not fit.
// Without a key the value always fits, as modes and Linux's device numbers do.
func (e *headerEncoder) number(field []byte, key string, value int64) {
	if !putOctal(field, value) && key != "" {
		e.record(key, strconv.FormatInt(value, 10))
	}
}

func (e *headerEncoder) time(key string, t time.Time) {
	const second = int64(time.Second)
	var buffer [32]byte
	text, seconds, nanoseconds := buffer[:0], t.Unix(), int64(t.Nanosecond())
	if seconds < 0 { // the fraction counts away from zero
		text, seconds = append(text, '-'), -seconds
		if nanoseconds > 0 {
			seconds, nanoseconds = seconds-1, second-nanoseconds
		}
	}
	text = strconv.AppendInt(text, seconds, 10)
	point := len(text)
	text = strconv.AppendInt(text, second+nanoseconds, 10) // the leading 1 keeps the zeros, and gives way to the point
	text[point] = '.'
	e.record(key, string(text))
}

// record appends "LENGTH KEY=VALUE\n", where the length counts its own digits.
func (e *headerEncoder) record(key, value string) {
	length := len(" =\n") + len(key) + len(value)
	for limit := 1; length >= limit; limit *= 10 {
		length++
	}
	e.records = append(strconv.AppendInt(e.records, int64(length), 10), ' ')
	e.records = append(append(append(append(e.records, key...), '='), value...), '\n')
}

// putOctal fills a field but for its last byte, with zeros if the value does not fit.
func putOctal(field []byte, value int64) (fits bool) {
	digits := field[:len(field)-1]
	if fits = value >= 0 && value>>(3*len(digits)) == 0; !fits {
		value = 0
	}
	for i := len(digits) - 1; i >= 0; i-- {
		digits[i], value = '0'+byte(value&7), value>>3
	}
	return fits
}

type ustarBlock [blockBytes]byte

// seal sets the type, the magic and the checksum.
func (b *ustarBlock) seal(kind byte) []byte {
	b[156] = kind
	copy(b[257:], "ustar\x0000")
	copy(b[148:156], "        ")
	var sum int64
	for _, c := range b[:345] { // the rest is never filled
		sum += int64(c)
	}
	putOctal(b[148:155], sum)
	b[154] = 0
	return b[:]
}
