package sessionwire

import (
	"sync"

	"example.com/space/engine"
)

// chunkBuffer holds the largest chunk of input or output. A new one for each would keep the collector running.
type chunkBuffer [engine.MaxInputBytes]byte

var chunkBuffers = sync.Pool{New: func() any { return new(chunkBuffer) }}

// Buffer returns size bytes for the caller to overwrite. They take at most twice that much memory.
func Buffer(size int) []byte {
	if size < len(chunkBuffer{})/2 || size > len(chunkBuffer{}) {
		return make([]byte, size)
	}
	return chunkBuffers.Get().(*chunkBuffer)[:size]
}

// Recycle offers data that nothing uses any more to a later Buffer.
func Recycle(data []byte) {
	if cap(data) == len(chunkBuffer{}) {
		chunkBuffers.Put((*chunkBuffer)(data[:cap(data)]))
	}
}
