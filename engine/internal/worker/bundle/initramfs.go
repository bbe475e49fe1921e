package bundle

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/guestapi"
)

// writeInitramfs packs the agent as /init with the modules that it needs to find its devices.
func writeInitramfs(target, agent, kernelDir string) error {
	if err := checkStatic(agent); err != nil {
		return err
	}
	var archive cpioArchive
	archive.add("dev", unix.S_IFDIR|0o755, 0, nil)
	archive.add("dev/console", unix.S_IFCHR|0o600, unix.Mkdev(5, 1), nil)
	archive.add(guestapi.BootModulesDir, unix.S_IFDIR|0o755, 0, nil)
	if err := archive.addFile("init", agent); err != nil {
		return err
	}
	modulesDir := filepath.Join(kernelDir, guestapi.BootModulesDir)
	modules, err := os.ReadDir(modulesDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, module := range modules {
		if err := archive.addFile(path.Join(guestapi.BootModulesDir, module.Name()), filepath.Join(modulesDir, module.Name())); err != nil {
			return err
		}
	}
	archive.add("TRAILER!!!", 0, 0, nil)
	return os.WriteFile(target, archive.Bytes(), 0o600)
}

// checkStatic rejects a dynamically linked agent, which would make the guest kernel panic without naming the cause.
func checkStatic(agent string) error {
	program, err := elf.Open(agent)
	if err != nil {
		return fmt.Errorf("read %s: %w", agent, err)
	}
	defer program.Close()
	if slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return errors.New("space-guest is linked dynamically, and a guest has no libraries yet when it starts: build it with `make build`")
	}
	return nil
}

// cpioArchive writes the kernel's "newc" format. The small cpio libraries cannot write a device node.
type cpioArchive struct {
	bytes.Buffer
	inodes uint32
}

func (a *cpioArchive) addFile(name, source string) error {
	content, err := os.ReadFile(source)
	a.add(name, unix.S_IFREG|0o755, 0, content)
	return err
}

func (a *cpioArchive) add(name string, mode uint32, device uint64, content []byte) {
	a.inodes++
	a.WriteString("070701")
	// inode, mode, uid, gid, links, mtime, size, the holding device, this device, the name's size, checksum
	for _, field := range []uint32{a.inodes, mode, 0, 0, 1, 0, uint32(len(content)), 0, 0, unix.Major(device),
		unix.Minor(device), uint32(len(name) + 1), 0} {
		fmt.Fprintf(a, "%08x", field)
	}
	for _, part := range [][]byte{append([]byte(name), 0), content} {
		a.Write(part)
		a.Write(make([]byte, -a.Len()&3))
	}
}
