package cluster

import (
	"context"
	"errors"
	"fmt"

	"example.com/space/cluster/internal/direct"
	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/kind"
	"example.com/space/cluster/internal/kubecontext"
	"example.com/space/cluster/internal/mode"
	"example.com/space/engine"
)

func (h Home) mode(name engine.Mode) (mode.Mode, error) {
	switch name {
	case engine.ModeDirect:
		return direct.Mode{Files: h.files}, nil
	case engine.ModeKind:
		return kind.Mode{Files: h.files}, nil
	case engine.ModeKubernetes:
		return kubecontext.Mode{Files: h.files}, nil
	default:
		return nil, fmt.Errorf("this build cannot run %s in %s mode: upgrade space, or set SPACE_HOME to another folder", h.Dir(), name)
	}
}

// modeChoice is the mode to run. It has a reason if Up chose it and not the user.
type modeChoice struct {
	name   engine.Mode
	reason string
}

func (c modeChoice) String() string {
	if c.reason == "" {
		return string(c.name) + " mode"
	}
	return string(c.name) + " mode, because " + c.reason
}

// chooseMode keeps the mode of a home that has been used, since no other can read its data.
func (h Home) chooseMode(ctx context.Context, record home.Record, options UpOptions) (modeChoice, error) {
	asked := options.Mode
	if asked == ModeAuto {
		asked = ""
	}
	forKubernetes := options.Kubernetes != mode.Kubernetes{}
	if forKubernetes && asked != "" && asked != engine.ModeKubernetes {
		return modeChoice{}, fmt.Errorf("--context and its settings are for a cluster of your own, and not for %s mode: omit --mode", asked)
	} else if forKubernetes {
		asked = engine.ModeKubernetes
	}
	if asked == "" && options.Workers > 1 {
		asked = engine.ModeKind
	}
	chosen := modeChoice{name: asked}
	switch {
	case !record.Unused() && asked != "" && asked != record.Mode:
		return chosen, fmt.Errorf("%s is in %s mode, whose sandboxes and templates %s mode cannot use: "+
			"delete them with `space down --purge`, or set SPACE_HOME to another folder to have both", h.Dir(), record.Mode, asked)
	case !record.Unused():
		chosen.name = record.Mode
	case asked == "":
		runtime, err := kind.Mode{Files: h.files}.Runtime(ctx, record, false)
		if err != nil {
			return modeChoice{engine.ModeDirect, err.Error()}, ctx.Err()
		}
		if obstacle := kind.Obstacle(); obstacle != "" && options.NodeImage == "" {
			return modeChoice{engine.ModeDirect, obstacle}, nil
		}
		return modeChoice{engine.ModeKind, "a local, rootful " + string(runtime.Program) + " is available"}, nil
	}
	if chosen.name != engine.ModeKind && (options.Workers > 1 || options.NodeImage != "") {
		return chosen, errors.New("--workers and --node-image are for kind mode, and this is " + chosen.String() + ": omit them")
	}
	return chosen, nil
}
