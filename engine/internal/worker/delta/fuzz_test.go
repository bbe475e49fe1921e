package delta

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func FuzzRuns(f *testing.F) {
	const size = 8192
	for _, seed := range []header{{Offset: 4096, Length: 4}, {Length: 4096, Hole: true}, {Offset: size - 1, Length: 4}, {Offset: 1<<64 - 2, Length: 4}} {
		stream, err := binary.Append(nil, binary.BigEndian, seed)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(append(stream, "data"...))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		pair := Pair{File: filepath.Join(t.TempDir(), "file")}
		err := pair.Decode(bytes.NewReader(stream), size)
		info, missing := os.Stat(pair.File)
		switch {
		case err != nil && (!errors.Is(err, ErrDamaged) || missing == nil):
			t.Fatalf("it failed with %v, and left a file: %t", err, missing == nil)
		case err == nil && (missing != nil || info.Size() != size):
			t.Fatalf("it made %v (%v)", info, missing)
		}
	})
}
