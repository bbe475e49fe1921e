package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"example.com/space/cluster/internal/assets"
	"example.com/space/cluster/internal/direct"
	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/step"
	"example.com/space/cluster/internal/stock"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

// The choices that leave it to Up.
const (
	ModeAuto engine.Mode = "auto"
	VMMAuto              = direct.VMMAuto
)

// UpOptions are the user's choices. A zero field keeps what the home had, or else the default.
type UpOptions struct {
	Mode engine.Mode
	VMM  engine.VMMName
	// Kernel is the path of a guest kernel, or points to "" for Debian's.
	Kernel *string
}

// Up leaves the home's engine running, with the base template and a warm VM. It can be repeated and interrupted.
func (h Home) Up(ctx context.Context, options UpOptions, operator Operator) error {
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
	record, unlock, err := h.files.Claim(ctx, h.user, engine.ModeDirect, operator.noteWaiting)
	if err != nil {
		return err
	}
	defer unlock()
	if record.VMM != "" && record != seen { // another up has made its choices meanwhile
		if plan, err = h.plan(ctx, cacheDir, record, options, operator); err != nil {
			return err
		}
	}
	if record, err = plan.Up(ctx, record, operator.root()); err != nil {
		return err
	}
	return h.stockEngine(ctx, cacheDir, record, operator.Progress)
}

func (h Home) plan(ctx context.Context, cacheDir string, record home.Record, options UpOptions, operator Operator) (plan direct.Plan, err error) {
	if err := h.checkMode(record.Mode, options.Mode); err != nil {
		return plan, err
	}
	err = step.Run(ctx, operator.Progress, step.Step{Name: "Check the host", Run: func(ctx context.Context) (string, error) {
		plan, err = direct.NewPlan(ctx, h.files, cacheDir, record, direct.Options{VMM: options.VMM, Kernel: options.Kernel})
		return "", err
	}})
	if err != nil {
		return plan, err
	}
	return plan, operator.confirmFix(ctx, plan.Fix)
}

func (h Home) checkMode(modes ...engine.Mode) error {
	for _, mode := range modes {
		if mode != "" && mode != ModeAuto && mode != engine.ModeDirect {
			return fmt.Errorf("this build cannot run %s in %s mode: upgrade space, or set SPACE_HOME to another folder", h.Dir(), mode)
		}
	}
	return nil
}

func (h Home) stockEngine(ctx context.Context, cacheDir string, record home.Record, progress Progress) error {
	api, err := client.New(record.Connection())
	if err != nil {
		return err
	}
	cache, err := assets.OpenCache(cacheDir)
	if err != nil {
		return err
	}
	base, err := cache.BaseTemplate(ctx, nil) // built by now, so only looked up
	if err != nil {
		return err
	}
	return step.Run(ctx, progress,
		step.Step{Name: "Publish the base template", Run: func(ctx context.Context) (result string, err error) {
			if record.StockBase, result, err = stock.PublishBase(ctx, api, base, record.StockBase); err != nil {
				return "", err
			}
			return result, h.files.Save(record)
		}},
		step.Step{Name: "Warm a VM", Run: func(ctx context.Context) (string, error) { return stock.AwaitPool(ctx, api) }},
	)
}
