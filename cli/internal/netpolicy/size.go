package netpolicy

import (
	"fmt"

	"go.yaml.in/yaml/v3"
)

// MaxBytes bounds a policy's file, and its text once aliases are followed.
const MaxBytes = 4 << 20

const (
	maxValues = 100_000
	maxDepth  = 32
)

var errTooLarge = fmt.Errorf("it is over the limit of %d MiB: use wildcards and ranges", MaxBytes>>20)

// expansion counts a document with its aliases followed, since a few of those can stand for billions of values.
type expansion struct{ values, bytes int }

func (e *expansion) add(node *yaml.Node, depth int) (err error) {
	node = resolved(node)
	e.values, e.bytes = e.values+1, e.bytes+len(node.Value)
	switch {
	case depth > maxDepth:
		return errorAt(node, "it nests more than %d deep", maxDepth)
	case e.values > maxValues:
		return fmt.Errorf("it has more than %d values, counting what its aliases repeat", maxValues)
	case e.bytes > MaxBytes:
		return errTooLarge
	}
	for i := 0; i < len(node.Content) && err == nil; i++ {
		err = e.add(node.Content[i], depth+1)
	}
	return err
}
