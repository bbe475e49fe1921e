package bundle

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"example.com/space/engine"
	"example.com/space/engine/lib/hostprobe"
)

// Choose selects the requested VMM from a runtime folder. With "auto", it selects the best one that this host can run.
func Choose(dir string, asked engine.VMMName) (Source, error) {
	source := Source{Dir: dir, VMM: asked, Emulated: !hostprobe.KVMWorks()}
	_, noFirecracker := os.Stat(filepath.Join(dir, string(engine.VMMFirecracker)))
	switch {
	case asked == "auto" && (source.Emulated || noFirecracker != nil):
		source.VMM = engine.VMMQEMU
	case asked == "auto":
		source.VMM = engine.VMMFirecracker
	case asked != engine.VMMFirecracker && asked != engine.VMMQEMU:
		return source, fmt.Errorf("the VMM %q is unknown: use auto, firecracker or qemu", asked)
	case asked == engine.VMMFirecracker && source.Emulated:
		return source, errors.New(
			"this node has no working /dev/kvm, which Firecracker needs: use a node that has, or `space up --vmm auto`")
	}
	return source, nil
}
