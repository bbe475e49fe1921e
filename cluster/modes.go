package cluster

import (
	"cmp"
	"fmt"

	"example.com/space/cluster/internal/direct"
	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/mode"
	"example.com/space/engine"
)

func (h Home) mode(name engine.Mode) (mode.Mode, error) {
	switch name {
	case engine.ModeDirect:
		return direct.Mode{Files: h.files}, nil
	default:
		return nil, fmt.Errorf("this build cannot run %s in %s mode: upgrade space, or set SPACE_HOME to another folder", h.Dir(), name)
	}
}

// chooseMode keeps the mode that a home has, since no other can read its data.
func (h Home) chooseMode(record home.Record, options UpOptions) (engine.Mode, error) {
	asked := options.Mode
	if asked == ModeAuto {
		asked = ""
	}
	if record.Mode != "" && asked != "" && asked != record.Mode {
		return "", fmt.Errorf("%s is in %s mode, whose sandboxes and templates %s mode cannot use: "+
			"delete them with `space down --purge`, or set SPACE_HOME to another folder to have both", h.Dir(), record.Mode, asked)
	}
	return cmp.Or(record.Mode, asked, engine.ModeDirect), nil
}
