package workspace

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"example.com/space/cli/internal/workspace/ignore"
)

// appliedRulesFile holds an appliedRules in a store.
const appliedRulesFile = "applied-rules"

// appliedRules remembers the ignore files that came from a sandbox, by their paths. A sandbox must not be able to lift the
// rule that keeps a secret out of it, so sync also honours what each held before, until the user edits it.
type appliedRules map[string]appliedRule

type appliedRule struct {
	Before  []byte
	Applied Version
}

// loadAppliedRules returns those that are still as they were applied.
func (w *Workspace) loadAppliedRules() (appliedRules, error) {
	rules, err := load[appliedRules](w.store.dir, appliedRulesFile)
	if errors.Is(err, fs.ErrNotExist) {
		return appliedRules{}, nil
	}
	for name, rule := range rules {
		if !rule.isAt(filepath.Join(w.HostDir, name)) {
			delete(rules, name)
		}
	}
	return rules, err
}

func (r appliedRule) isAt(file string) bool {
	if target, err := os.Readlink(file); err == nil {
		return r.Applied.Kind == Link && r.Applied.Digest == sha256.Sum256([]byte(target))
	}
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return r.Applied.Kind == Absent
	}
	content, err := readIgnoreFile(file)
	return err == nil && r.Applied.Digest == sha256.Sum256(content)
}

// recordAppliedRules must be called before the changes are written, so that an interruption leaves none unrecorded.
func (w *Workspace) recordAppliedRules(changes []Change) error {
	changes = slices.DeleteFunc(slices.Clone(changes), func(change Change) bool { return !IsIgnoreFile(change.Path) })
	if len(changes) == 0 {
		return nil
	}
	rules, err := w.loadAppliedRules()
	if err != nil {
		return err
	}
	host := hostRules{dir: w.HostDir}
	for _, change := range changes {
		rule, known := rules[change.Path]
		if !known {
			rule.Before = host.readBytes(filepath.Join(w.HostDir, change.Path))
		}
		rule.Applied = change.New
		rules[change.Path] = rule
	}
	return errors.Join(host.err, save(w.store, appliedRulesFile, rules))
}

// selectionToSend is the host's selection, less what the rules kept out before a sandbox changed them.
// Those paths go to withheld.
func (w *Workspace) selectionToSend(
	ctx context.Context, rules *hostRules, tracked []string, base baseline, withheld *[]string,
) (selection, error) {
	applied, err := w.loadAppliedRules()
	choice := selection{pinned: slices.Clone(tracked), ignores: rules.ignores}
	if len(applied) > 0 {
		earlier := w.rules(ctx)
		earlier.instead = map[string]ignore.Patterns{}
		for name, rule := range applied {
			patterns, err := ignore.Parse(rule.Before)
			if err != nil {
				return choice, fmt.Errorf("cannot read the rules that %s had before a sandbox changed it (%w): "+
					"edit that file to accept its current rules", name, err)
			}
			earlier.instead[filepath.Join(w.HostDir, name)] = patterns
		}
		choice.pinned = slices.DeleteFunc(choice.pinned, func(name string) bool { return earlier.hidden.Ignores(name, false) })
		choice.ignores = func(name string, folder bool) bool {
			if rules.ignores(name, folder) {
				return true
			}
			kept := earlier.ignores(name, folder)
			if kept {
				*withheld = append(*withheld, name)
			}
			return kept
		}
	}
	for name := range base.files {
		choice.pinned = append(choice.pinned, name)
	}
	return choice, err
}
