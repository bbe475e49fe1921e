// Package kmod loads kernel modules, so that an image needs no modprobe.
package kmod

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Insert loads one file. The kernel itself unpacks a compressed one. A module that is loaded already is no error.
func Insert(file string) error {
	module, err := os.Open(file)
	if err != nil {
		return err
	}
	defer module.Close()
	flags := 0
	if !strings.HasSuffix(file, ".ko") {
		flags = unix.MODULE_INIT_COMPRESSED_FILE
	}
	if err := unix.FinitModule(int(module.Fd()), "", flags); err != nil && !errors.Is(err, unix.EEXIST) {
		return fmt.Errorf("load %s: %w", file, err)
	}
	return nil
}

// Tree is a folder of modules with depmod's text indexes.
type Tree string

// Running is the tree of the running kernel.
func Running() Tree {
	var system unix.Utsname
	_ = unix.Uname(&system)
	return Tree("/lib/modules/" + unix.ByteSliceToString(system.Release[:]))
}

// Load loads the modules that a name or alias stands for, and what they need.
func (t Tree) Load(name string) error {
	files := t.Plan(name)
	if len(files) == 0 {
		return fmt.Errorf("no module %q in %s", name, t)
	}
	// An alias can stand for several modules, of which some do not fit this CPU, so one that fails stops no other.
	var failures []error
	for _, file := range files {
		if err := Insert(path.Join(string(t), file)); err != nil && !errors.Is(err, unix.ENODEV) {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

// Plan returns the files that Load loads, in order.
func (t Tree) Plan(name string) []string {
	p := planner{tree: t, needs: map[string][]string{}, soft: t.index("modules.softdep"), seen: map[string]bool{}}
	for _, fields := range t.index("modules.dep") {
		fields[0] = strings.TrimSuffix(fields[0], ":")
		p.needs[moduleName(fields[0])] = fields
	}
	p.addName(name)
	return p.files
}

// Device is a character device whose first use loads its module.
type Device struct {
	// Name is a path below /dev.
	Name         string
	Major, Minor uint32
}

// Devices lists the nodes that must exist before their modules are loaded.
func (t Tree) Devices() []Device {
	var devices []Device
	for _, fields := range t.index("modules.devname") {
		if len(fields) != 3 {
			continue
		}
		device := Device{Name: fields[1]}
		if _, err := fmt.Sscanf(fields[2], "c%d:%d", &device.Major, &device.Minor); err == nil {
			devices = append(devices, device)
		}
	}
	return devices
}

// index returns the words of each line. A missing index is empty.
func (t Tree) index(name string) [][]string {
	content, _ := os.ReadFile(path.Join(string(t), name))
	var lines [][]string
	for line := range strings.Lines(string(content)) {
		if fields := strings.Fields(line); len(fields) > 0 && !strings.HasPrefix(fields[0], "#") {
			lines = append(lines, fields)
		}
	}
	return lines
}

type planner struct {
	tree    Tree
	needs   map[string][]string // by module: its file, then those it needs, the most basic last
	soft    [][]string
	aliases [][]string
	seen    map[string]bool
	files   []string
}

func (p *planner) addName(name string) {
	name = normalize(name)
	if _, known := p.needs[name]; known {
		p.addModule(name)
		return
	}
	if p.aliases == nil {
		p.aliases = p.tree.index("modules.alias")
	}
	for _, fields := range p.aliases {
		if len(fields) != 3 {
			continue
		}
		if matched, _ := path.Match(normalize(fields[1]), name); matched {
			p.addModule(normalize(fields[2]))
		}
	}
}

func (p *planner) addModule(name string) {
	files := p.needs[name]
	if p.seen[name] || len(files) == 0 {
		return
	}
	p.seen[name] = true
	for _, file := range slices.Backward(files[1:]) {
		p.addModule(moduleName(file))
	}
	p.addSoft(name, "pre:")
	p.files = append(p.files, files[0])
	p.addSoft(name, "post:")
}

// addSoft reads lines like "softdep MODULE pre: A B post: C".
func (p *planner) addSoft(name, wanted string) {
	for _, fields := range p.soft {
		if len(fields) < 2 || normalize(fields[1]) != name {
			continue
		}
		section := ""
		for _, word := range fields[2:] {
			if strings.HasSuffix(word, ":") {
				section = word
			} else if section == wanted {
				p.addName(word)
			}
		}
	}
}

func moduleName(file string) string {
	name, _, _ := strings.Cut(path.Base(file), ".ko")
	return normalize(name)
}

// normalize makes dashes and underscores alike, as the kernel does.
func normalize(name string) string { return strings.ReplaceAll(name, "-", "_") }
