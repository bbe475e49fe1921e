package cluster

import (
	"context"

	"example.com/space/cluster/internal/doctor"
	"example.com/space/cluster/internal/local"
	"example.com/space/cluster/internal/sudo"
)

type (
	// Report is every check of this host.
	Report = doctor.Report
	// Check is one finding of a Report.
	Check = doctor.Check
)

// Examine checks whether this host can run the home's sandboxes. It needs no privileges, and changes nothing.
func (h Home) Examine(ctx context.Context) (Report, error) {
	cacheDir, err := h.user.CacheDir()
	if err != nil {
		return Report{}, err
	}
	host, err := doctor.ThisHost(ctx, h.Dir(), cacheDir)
	if err != nil {
		return Report{}, err
	}
	return doctor.Examine(host), nil
}

// Repair applies a report's automatic fixes, after asking.
func Repair(ctx context.Context, report Report, operator Operator) error {
	fix := report.Fix()
	if fix.Empty() {
		return nil
	}
	if err := operator.confirmFix(ctx, fix); err != nil {
		return err
	}
	_, err := sudo.Call(ctx, operator.root(), "prepare this host", local.Repair, fix)
	return err
}

func (o Operator) confirmFix(ctx context.Context, fix doctor.Fix) error {
	if fix.Empty() {
		return nil
	}
	return o.Confirm(ctx, "This host needs:\n  "+fix.String()+"\nRun that now?")
}
