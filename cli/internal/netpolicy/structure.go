package netpolicy

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

// MaxBytes bounds a policy's file, and its text once aliases are expanded.
const MaxBytes = 4 << 20

const (
	maxValues = 100_000
	maxDepth  = 32
	maxKeys   = 16 // of one object: the decoder compares every pair of them
)

var errTooLarge = fmt.Errorf("it is over the limit of %d MiB: use wildcards and ranges", MaxBytes>>20)

// checkStructure checks what the decoder does not: that there is one document, within the limits, with no empty value
// that would widen a rule.
func checkStructure(text string) error {
	found := false
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && !found:
			return errors.New("it is empty: for a sandbox with no network, use --net none")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("it is not YAML or JSON (%w): indent with spaces, and put each wildcard in quotes", err)
		case isNull(document.Content[0]):
		case found:
			return errorAt(document.Content[0], "a second policy starts here: merge the two")
		default:
			found = true
			if err := new(expansion).check(document.Content[0], 0); err != nil {
				return err
			}
		}
	}
}

// expansion counts a document with its aliases expanded, since a few aliases can stand for billions of values.
type expansion struct{ values, bytes int }

func (e *expansion) check(node *yaml.Node, depth int) error {
	node = resolved(node)
	e.values, e.bytes = e.values+1, e.bytes+len(node.Value)
	switch {
	case depth > maxDepth:
		return errorAt(node, "it nests more than %d deep", maxDepth)
	case e.values > maxValues:
		return fmt.Errorf("it has more than %d values, counting what its aliases repeat", maxValues)
	case e.bytes > MaxBytes:
		return errTooLarge
	case node.Kind == yaml.MappingNode && len(node.Content) > 2*maxKeys:
		return errorAt(node, "the object has too many keys")
	}
	for i, child := range node.Content {
		child, key := resolved(child), ""
		if node.Kind == yaml.MappingNode && i%2 == 1 {
			key = resolved(node.Content[i-1]).Value
		}
		empty := isNull(child) || child.Kind == yaml.SequenceNode && len(child.Content) == 0
		switch {
		case empty && (key == "ports" || key == "methods" || key == "path_prefixes"): // looks like "nothing", and means "anything"
			return errorAt(node.Content[i-1], "%s is empty: list some, or leave the key out to match any", key)
		case empty && key == "": // the decoder would skip it
			return errorAt(child, "a list item or a key is empty")
		}
		if err := e.check(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func errorAt(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %w", node.Line, fmt.Errorf(format, args...))
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
