package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"example.com/space/cluster/internal/assets"
	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/hostnet"
	"example.com/space/cluster/internal/kind"
	"example.com/space/cluster/internal/local"
	"example.com/space/cluster/internal/mode"
	"example.com/space/cluster/internal/ready"
	"example.com/space/cluster/internal/step"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

// These values let Up choose the best that the host can run.
const (
	ModeAuto = mode.Auto
	VMMAuto  = mode.VMMAuto
)

// MaxWorkers bounds UpOptions.Workers.
const MaxWorkers = kind.MaxWorkers

// UpOptions are the user's choices.
type UpOptions = mode.Options

// Up leaves the home's engine running, with the base template, a warm VM, and the sandboxes that were running.
// It can be repeated and interrupted.
func (h Home) Up(ctx context.Context, options UpOptions, operator Operator) error {
	began := time.Now()
	cacheDir, err := h.user.CacheDir()
	if err != nil {
		return err
	}
	if strings.HasPrefix(cacheDir+"/", h.Dir()+"/") {
		return fmt.Errorf("the cache, %s, is inside the home, which a purge deletes: set SPACE_CACHE to a folder outside it", cacheDir)
	}
	// Planning comes before the home is made, so that a refusal leaves nothing behind.
	seen, err := h.files.Inspect()
	if err != nil && !errors.Is(err, home.ErrNoRecord) {
		return err
	}
	plan, err := h.plan(ctx, cacheDir, seen, options, operator)
	if err != nil {
		return err
	}
	record, unlock, err := h.files.Claim(ctx, h.user, plan.mode.name, operator.noteWaiting)
	if err != nil {
		return err
	}
	defer unlock()
	if !record.Unused() && record != seen { // another up has made its choices meanwhile
		if plan, err = h.plan(ctx, cacheDir, record, options, operator); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	run := upRun{
		Home: h, cacheDir: cacheDir, options: options, operator: operator, discovery: hostnet.Discover(ctx, h.user, cacheDir),
		began: began, resumes: !seen.Unused(),
	}
	record.Mode = plan.mode.name
	return run.withFallbacks(ctx, plan, record)
}

// upRun is an Up that holds its home's lock.
type upRun struct {
	Home
	cacheDir  string
	options   UpOptions
	operator  Operator
	discovery *hostnet.Discovery
	began     time.Time
	// resumes is set if the home may have sandboxes.
	resumes bool
}

// withFallbacks carries out a plan. If the mode or the VMM that Up chose does not work here, it takes the other.
func (u upRun) withFallbacks(ctx context.Context, plan modePlan, record home.Record) error {
	started, err := u.carryOut(ctx, plan, record)
	progress := u.operator.Progress
	if unsuitable, ok := errors.AsType[kind.UnsuitableError](err); ok && plan.mode.reason != "" {
		progress.Done("no")
		progress.Note("Kind mode does not work, because " + unsuitable.Reason)
		if unsuitable.MayPass {
			const question = "A later `space up` can try Kind again. Use direct mode instead, until this home is purged?"
			if declined := u.operator.Confirm(ctx, question); declined != nil {
				return declined
			}
		}
		progress.Note("Using direct mode instead.")
		record.Mode, u.options.Mode, u.options.NodeImage = engine.ModeDirect, engine.ModeDirect, ""
	} else if errors.Is(err, ready.ErrNoVM) && started.VMM == engine.VMMFirecracker && !started.VMMPinned {
		progress.Done("no")
		progress.Note(fmt.Sprintf("Using QEMU with KVM, because Firecracker does not work here: %v\n"+
			"To try it again, run `space up --vmm auto`.", err))
		record, u.options.VMM = started, ""
		record.VMM = engine.VMMQEMU
	} else {
		return err
	}
	if plan, err = u.plan(ctx, u.cacheDir, record, u.options, u.operator); err != nil {
		return err
	}
	return u.withFallbacks(ctx, plan, record)
}

// carryOut returns the record of the engine that it started, also with an error.
func (u upRun) carryOut(ctx context.Context, plan modePlan, record home.Record) (home.Record, error) {
	started, err := plan.Up(ctx, record, u.operator.root())
	if err != nil {
		return started, err
	}
	api, err := client.New(started.Connection())
	if err != nil {
		return started, err
	}
	sandboxes, err := ready.WatchSandboxes(ctx, api, u.began)
	if err != nil {
		return started, err
	}
	if err := u.provision(ctx, api, &started); err != nil {
		return started, err
	}
	return started, step.Run(ctx, u.operator.Progress,
		step.Step{Name: "Resume the sandboxes", Skip: !u.resumes, Run: func(ctx context.Context) (string, error) {
			return sandboxes.Await(ctx, u.operator.Progress)
		}},
		step.Step{Name: "Start a warm VM", Run: func(ctx context.Context) (string, error) { return ready.AwaitPool(ctx, api) }},
	)
}

func (h Home) plan(
	ctx context.Context, cacheDir string, record home.Record, options UpOptions, operator Operator,
) (plan modePlan, err error) {
	err = step.Run(ctx, operator.Progress, step.Step{Name: "Check the host", Run: func(ctx context.Context) (string, error) {
		if plan.mode, err = h.chooseMode(ctx, record, options); err != nil {
			return "", err
		}
		if err := local.CheckMemoryBudget(plan.mode.name); err != nil {
			return "", err
		}
		runner, err := h.mode(plan.mode.name)
		if err == nil {
			plan.Plan, err = runner.Plan(ctx, cacheDir, record, options)
		}
		return plan.mode.String(), err
	}})
	if err != nil {
		return plan, err
	}
	return plan, operator.confirmFix(ctx, plan.Fix())
}

type modePlan struct {
	mode.Plan
	mode modeChoice
}

func (u upRun) provision(ctx context.Context, api *client.Client, record *home.Record) error {
	progress := u.operator.Progress
	cache, err := assets.OpenCache(u.cacheDir)
	if err != nil {
		return err
	}
	base, err := cache.BaseTemplate(ctx, nil) // built by now, so only looked up
	if err != nil {
		return err
	}
	return step.Run(ctx, progress,
		step.Step{Name: "Share the host's network settings", Run: func(ctx context.Context) (string, error) {
			network, notices, err := u.discovery.Finish(*record, assets.BaseMirrors(base))
			if err != nil {
				return "", err
			}
			for _, notice := range notices {
				progress.Note(notice)
			}
			return "", u.shareNetwork(ctx, api, record.Mode, network)
		}},
		step.Step{Name: "Publish the base template", Run: func(ctx context.Context) (result string, err error) {
			if record.StockBase, result, err = ready.PublishBase(ctx, api, base, record.StockBase); err != nil {
				return "", err
			}
			return result, u.files.Save(*record)
		}},
	)
}
