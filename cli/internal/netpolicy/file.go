// Package netpolicy reads network policies from files, and compares their rules.
package netpolicy

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"example.com/space/engine"
	"example.com/space/engine/lib/textfile"
)

// These types are the file's format, for the YAML decoder, which names them in its errors.
type (
	policy struct {
		Version string `yaml:"version"`
		Egress  egress `yaml:"egress"`
	}
	egress struct {
		DefaultAction string            `yaml:"default_action"`
		Packages      bool              `yaml:"packages"`
		Allow         list[destination] `yaml:"allow"`
		Deny          list[destination] `yaml:"deny"`
	}
	rule struct {
		IP             string       `yaml:"ip"`
		CIDR           string       `yaml:"cidr"`
		Domain         string       `yaml:"domain"`
		WildcardDomain string       `yaml:"wildcard_domain"`
		Ports          list[port]   `yaml:"ports"`
		Methods        list[string] `yaml:"methods"`
		PathPrefixes   list[string] `yaml:"path_prefixes"`
		Passthrough    bool         `yaml:"passthrough"`
		Private        bool         `yaml:"private"`
	}
)

// Parse reads a policy in YAML or JSON. The engine validates the names in it.
func Parse(data []byte) (parsed engine.NetworkPolicy, err error) {
	if len(data) > MaxBytes {
		return parsed, errTooLarge
	}
	text, err := textfile.Decode(data)
	if err == nil {
		err = checkStructure(text)
	}
	if err != nil {
		return parsed, err
	}
	file := policy{Version: engine.NetworkPolicyVersion}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	for err == nil { // All documents but one are empty.
		err = decoder.Decode(&file)
	}
	if invalid, ok := errors.AsType[*yaml.TypeError](err); ok {
		return parsed, fmt.Errorf("%.200s", invalid.Errors[0])
	} else if !errors.Is(err, io.EOF) {
		return parsed, err
	}
	action := engine.NetworkAction(strings.ToLower(strings.TrimSpace(file.Egress.DefaultAction)))
	if action != engine.NetworkAllow && action != engine.NetworkDeny {
		return parsed, fmt.Errorf("egress.default_action must be deny, or allow for the public internet, not %.40q", action)
	}
	parsed = engine.NetworkPolicy{Version: file.Version, Egress: engine.Egress{DefaultAction: action, Packages: file.Egress.Packages}}
	for _, allowed := range file.Egress.Allow {
		parsed.Egress.Allow = append(parsed.Egress.Allow, engine.Destination(allowed))
	}
	for _, denied := range file.Egress.Deny {
		parsed.Egress.Deny = append(parsed.Egress.Deny, engine.Destination(denied))
	}
	return parsed, nil
}

// list is a sequence, or a single item that stands for a sequence of one.
type list[T any] []T

// UnmarshalYAML takes a function and not a node, because Node.Decode would accept unknown fields.
func (l *list[T]) UnmarshalYAML(decode func(any) error) error {
	var node rawNode
	if err := decode(&node); err != nil {
		return err
	}
	if node.Kind == yaml.SequenceNode {
		return decode((*[]T)(l))
	}
	*l = make(list[T], 1)
	return decode(&(*l)[0])
}

// rawNode gives access to the node that is being decoded.
type rawNode struct{ *yaml.Node }

func (r *rawNode) UnmarshalYAML(node *yaml.Node) error {
	r.Node = node
	return nil
}

// destination is written as a rule, or as a string for engine.ParseDestination.
type destination engine.Destination

func (d *destination) UnmarshalYAML(decode func(any) error) error {
	var node rawNode
	if err := decode(&node); err != nil {
		return err
	}
	if node.Kind == yaml.ScalarNode {
		parsed, err := engine.ParseDestination(strings.TrimSpace(node.Value))
		if *d = destination(parsed); err != nil {
			return errorAt(node.Node, "%w", err)
		}
		return nil
	}
	var r rule
	err := decode(&r)
	*d = destination{
		IP: r.IP, CIDR: r.CIDR, Domain: r.Domain, WildcardDomain: r.WildcardDomain,
		Methods: r.Methods, PathPrefixes: r.PathPrefixes, Passthrough: r.Passthrough, Private: r.Private,
	}
	for _, number := range r.Ports {
		d.Ports = append(d.Ports, uint16(number))
	}
	return err
}

// port is always decimal, and may be quoted. YAML's own integers would read 0443 as octal, and truncate 80.5.
type port uint16

func (p *port) UnmarshalYAML(node *yaml.Node) error {
	number, err := strconv.ParseUint(strings.TrimSpace(node.Value), 10, 16)
	if *p = port(number); err != nil || number == 0 {
		return errorAt(node, "a port is a number from 1 to 65535, not %.40q", node.Value)
	}
	return nil
}
