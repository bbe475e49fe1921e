// Package netpolicy reads network policies from files, and compares their rules.
package netpolicy

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"example.com/space/cli/internal/textfile"
	"example.com/space/engine"
)

// Parse reads a policy in YAML or JSON. A rule is an object, or a string for engine.ParseDestination. The engine checks the names.
func Parse(data []byte) (engine.NetworkPolicy, error) {
	policy := engine.NetworkPolicy{Version: engine.NetworkPolicyVersion}
	if len(data) > MaxBytes {
		return policy, errTooLarge
	}
	root, err := onlyDocument(data)
	if err == nil {
		err = new(expansion).add(root, 0)
	}
	if err != nil {
		return policy, err
	}
	egress := &policy.Egress
	err = object(fields{
		"version": into(&policy.Version, text),
		"egress": object(fields{
			"default_action": into(&egress.DefaultAction, action),
			"packages":       into(&egress.Packages, boolean),
			"allow":          into(&egress.Allow, listOf(rule)),
			"deny":           into(&egress.Deny, listOf(rule)),
		}),
	})(root)
	if err == nil && egress.DefaultAction == "" {
		err = errors.New("it has no egress.default_action: write deny, or allow for the public internet")
	}
	return policy, err
}

func onlyDocument(data []byte) (root *yaml.Node, err error) {
	lines, err := textfile.Lines(data)
	if err != nil {
		return nil, err
	}
	for decoder := yaml.NewDecoder(strings.NewReader(strings.Join(lines, "\n"))); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("it is empty: for a sandbox with no network, use --net none")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, fmt.Errorf("it is not YAML or JSON (%s)%s", strings.TrimPrefix(err.Error(), "yaml: "), syntaxAdvice(lines))
		case isNull(document.Content[0]):
		case root != nil:
			return nil, errorAt(document.Content[0], "a second policy starts here: join the two")
		default:
			root = document.Content[0]
		}
	}
}

func syntaxAdvice(lines []string) string {
	switch all := strings.Join(lines, "\n"); {
	case strings.Contains(all, "```"):
		return ": remove the Markdown fence around it"
	case strings.Contains(all, "\u00a0"):
		return ": it has a non-breaking space, where a plain one belongs"
	case slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "//") }):
		return ": a comment starts with #, not //"
	case strings.Contains(all, " *."):
		return `: put a wildcard in quotes, as in "*.example.com"`
	case strings.Contains(all, "\n\t"):
		return ": indent with spaces, not tabs"
	default:
		return ""
	}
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

// fields says what to do with the value of each key that an object may have.
type fields map[string]func(*yaml.Node) error

func into[T any](field *T, read func(*yaml.Node) (T, error)) func(*yaml.Node) error {
	return func(node *yaml.Node) (err error) {
		*field, err = read(node)
		return err
	}
}

func object(known fields) func(*yaml.Node) error {
	return func(node *yaml.Node) error {
		keys := strings.Join(slices.Sorted(maps.Keys(known)), ", ")
		if node.Kind != yaml.MappingNode {
			return errorAt(node, "expected an object, with keys from %s", keys)
		}
		seen := map[string]int{}
		for pair := range slices.Chunk(node.Content, 2) {
			key, value := pair[0], resolved(pair[1])
			read, isKnown := known[key.Value]
			if !isKnown {
				return errorAt(key, "the key %.60q is unknown: use one of %s", key.Value, keys)
			}
			if line, repeated := seen[key.Value]; repeated {
				return errorAt(key, "the key %q is already on line %d: join the two", key.Value, line)
			}
			seen[key.Value] = key.Line
			if err := readField(key, value, read); err != nil {
				return err
			}
		}
		return nil
	}
}

// readField refuses an empty limit, which looks like "nothing" and would mean "anything".
func readField(key, value *yaml.Node, read func(*yaml.Node) error) error {
	switch empty := isNull(value) || (value.Kind == yaml.SequenceNode && len(value.Content) == 0); {
	case !empty:
		return read(value)
	case key.Value == "ports" || key.Value == "methods" || key.Value == "path_prefixes":
		return errorAt(key, "%s is empty: list some, or leave the key out to match any", key.Value)
	default:
		return nil
	}
}

// listOf takes one item alone for a list of one.
func listOf[T any](read func(*yaml.Node) (T, error)) func(*yaml.Node) ([]T, error) {
	return func(node *yaml.Node) (items []T, err error) {
		nodes := node.Content
		if node.Kind != yaml.SequenceNode {
			nodes = []*yaml.Node{node}
		}
		items = make([]T, len(nodes))
		for i := 0; i < len(nodes) && err == nil; i++ {
			items[i], err = read(resolved(nodes[i]))
		}
		return items, err
	}
}

func rule(node *yaml.Node) (d engine.Destination, err error) {
	if node.Kind != yaml.ScalarNode {
		err = object(fields{
			"ip": into(&d.IP, text), "cidr": into(&d.CIDR, text), "domain": into(&d.Domain, text), "wildcard_domain": into(&d.WildcardDomain, text),
			"ports": into(&d.Ports, listOf(port)), "methods": into(&d.Methods, listOf(text)), "path_prefixes": into(&d.PathPrefixes, listOf(text)),
			"passthrough": into(&d.Passthrough, boolean), "private": into(&d.Private, boolean),
		})(node)
		return d, err
	}
	written, err := text(node)
	if err != nil {
		return d, err
	}
	if d, err = engine.ParseDestination(written); err != nil {
		return d, errorAt(node, "%w", err)
	}
	return d, nil
}

func text(node *yaml.Node) (string, error) {
	if node.Kind != yaml.ScalarNode || isNull(node) {
		return "", errorAt(node, "expected one piece of text")
	}
	if strings.ContainsAny(node.Value, "“”‘’") {
		return "", errorAt(node, `%.80q has a typographic quote: use " or '`, node.Value)
	}
	return strings.TrimSpace(node.Value), nil
}

func action(node *yaml.Node) (engine.NetworkAction, error) {
	action := engine.NetworkAction(strings.ToLower(strings.TrimSpace(node.Value)))
	if action != engine.NetworkAllow && action != engine.NetworkDeny {
		return "", errorAt(node, "default_action is allow or deny, not %.40q", node.Value)
	}
	return action, nil
}

func port(node *yaml.Node) (uint16, error) {
	number, err := strconv.ParseUint(strings.TrimSpace(node.Value), 10, 16)
	if err != nil || number == 0 {
		return 0, errorAt(node, "a port is a number from 1 to 65535, not %.40q", node.Value)
	}
	return uint16(number), nil
}

func boolean(node *yaml.Node) (value bool, err error) {
	if node.Decode(&value) != nil {
		return false, errorAt(node, "expected true or false, not %.40q", node.Value)
	}
	return value, nil
}
