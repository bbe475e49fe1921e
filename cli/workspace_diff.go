package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"example.com/space/cli/internal/console"
	"example.com/space/cli/internal/describe"
	"example.com/space/cli/internal/workspace"
	"example.com/space/engine"
	"example.com/space/engine/lib/termtext"
)

type diffOptions struct {
	stat, nameOnly, binary, json bool
	sandboxes, paths             []string
	turn                         *engine.Turn
}

func newDiffCommand(app *app) *cobra.Command {
	var options diffOptions
	cmd := &cobra.Command{
		Use:   "diff [SANDBOX] [SANDBOX] [-- PATH...]",
		Short: "Show what a sandbox changed in its workspace",
		Long: `Show a sandbox's unapplied workspace changes, as a unified diff. Ignored files are left out. Without SANDBOX,
use the current folder's only sandbox. With two, show how the second one's files differ from the first one's.
When piped, the output is a patch for git apply. As with git diff, a patch that changes binary files needs
--binary.`,
		Example: `  space diff
  space diff dev --stat
  space diff dev -- README.md src
  space diff fix-1 fix-2
  space diff dev --binary > fix.patch`,
		Args:              takesThenPaths("[SANDBOX]", "[SANDBOX]"),
		ValidArgsFunction: app.completeSandboxes(true),
		RunE: func(cmd *cobra.Command, args []string) error {
			options.sandboxes, options.paths = splitAtDash(cmd, args)
			return runDiff(cmd.Context(), app, options)
		},
	}
	cmd.Flags().Func("turn", "show what an agent changed in turn `N` of space history", setTurn(&options.turn))
	cmd.Flags().BoolVar(&options.stat, "stat", false, "count the changed lines of each file")
	cmd.Flags().BoolVar(&options.nameOnly, "name-only", false, "print only the paths")
	cmd.Flags().BoolVar(&options.binary, "binary", false, "include the contents of binary files, for git apply")
	addJSONFlag(cmd, &options.json)
	return cmd
}

func runDiff(ctx context.Context, app *app, options diffOptions) error {
	if options.stat && options.nameOnly {
		return usageErrorf("--stat cannot be used with --name-only")
	} else if options.turn != nil && len(options.sandboxes) > 1 {
		return usageErrorf("--turn takes one SANDBOX")
	}
	opened, label, err := app.openWorkspace(ctx, firstOrEmpty(options.sandboxes))
	if err != nil {
		return err
	}
	defer opened.Close()
	specs, err := parsePathspecs(opened.HostDir, options.paths)
	if err != nil {
		return err
	}
	changes, err := changesToShow(ctx, app, opened, options)
	if err != nil {
		return fmt.Errorf("cannot compare the workspace of %s: %w", label, err)
	}
	changes = slices.DeleteFunc(changes, func(change workspace.Change) bool { return specs.exclude(change.Path) })
	switch {
	case options.json:
		files, err := countChanges(opened, changes)
		if err != nil {
			return err
		}
		return app.JSON(files)
	case len(changes) == 0:
		if app.OutIsTerminal() {
			app.Noticef("No files have changed in %s.", cmp.Or(strings.Join(options.sandboxes, " against "), label))
		}
		return nil
	case options.nameOnly:
		for _, change := range changes {
			if err := app.Println(termtext.Line(change.Path)); err != nil {
				return err
			}
		}
		return nil
	case options.stat:
		return printStat(app, opened, changes)
	default:
		return printPatch(app, opened, changes, options.binary)
	}
}

func changesToShow(ctx context.Context, app *app, opened *workspace.Workspace, options diffOptions) ([]workspace.Change, error) {
	if options.turn != nil {
		checkpoint, err := findTurn(ctx, app.connected, opened.Sandbox(), *options.turn)
		if err != nil || checkpoint.Checkpoint.Kind == engine.CheckpointRewind {
			return nil, err
		}
		return opened.ChangesAt(workspace.MarkID(checkpoint.Checkpoint.Changes))
	} else if len(options.sandboxes) < 2 {
		review, err := opened.Review(ctx)
		return review.Changes, err
	}
	other, _, err := app.openWorkspace(ctx, options.sandboxes[1])
	if err != nil {
		return nil, err
	}
	defer other.Close()
	return opened.ChangesTo(ctx, other)
}

// changedFile is a change as JSON.
type changedFile struct {
	Path    string           `json:"path"`
	Status  workspace.Status `json:"status"`
	OldMode string           `json:"old_mode,omitempty"`
	NewMode string           `json:"new_mode,omitempty"`
}

func describeChanges(changes []workspace.Change) []changedFile {
	files := make([]changedFile, len(changes))
	for i, c := range changes {
		files[i] = changedFile{Path: c.Path, Status: c.Status(), OldMode: c.Old.Kind.GitMode(), NewMode: c.New.Kind.GitMode()}
	}
	return files
}

type countedFile struct {
	changedFile
	Binary    bool `json:"binary"`
	Additions int  `json:"additions"`
	Deletions int  `json:"deletions"`
}

func countChanges(opened *workspace.Workspace, changes []workspace.Change) (files []countedFile, err error) {
	files = make([]countedFile, len(changes))
	for i, file := range describeChanges(changes) {
		if files[i] = (countedFile{changedFile: file, Binary: opened.IsBinary(changes[i])}); !files[i].Binary {
			if files[i].Additions, files[i].Deletions, err = opened.Lines(changes[i]); err != nil {
				return nil, err
			}
		}
	}
	return files, nil
}

func printStat(app *app, opened *workspace.Workspace, changes []workspace.Change) error {
	files, err := countChanges(opened, changes)
	if err != nil {
		return err
	}
	var rows [][]string
	var additions, deletions int
	for _, file := range files {
		detail := fmt.Sprintf("+%d -%d", file.Additions, file.Deletions)
		if file.Binary {
			detail = "binary"
		}
		if file.Status == workspace.Modified && file.OldMode != file.NewMode {
			detail += ", mode " + file.OldMode + " to " + file.NewMode
		}
		rows = append(rows, []string{string(file.Status), file.Path, detail})
		additions, deletions = additions+file.Additions, deletions+file.Deletions
	}
	if err := app.Table(nil, rows); err != nil {
		return err
	}
	_, err = fmt.Fprintf(app.Out, "%s changed, %s, %s\n",
		english.Plural(len(files), "file", ""), english.Plural(additions, "insertion", ""), english.Plural(deletions, "deletion", ""))
	return err
}

func printPatch(app *app, opened *workspace.Workspace, changes []workspace.Change, binary bool) error {
	out, terminal := bufio.NewWriter(app.Out), app.OutIsTerminal()
	named := 0
	for _, change := range changes {
		if !binary && opened.IsBinary(change) {
			named++
		}
		patch, err := opened.Patch(change, binary)
		if err != nil {
			return err
		}
		if terminal {
			paintPatch(out, app.OutPalette(), string(patch))
		} else if _, err := out.Write(patch); err != nil {
			return err
		}
	}
	if named > 0 && !terminal {
		app.Noticef("The patch only names %s, so git apply will refuse it: --binary includes the contents.",
			english.Plural(named, "binary file", ""))
	}
	return out.Flush()
}

// paintPatch colours a patch, and escapes every control character except tabs.
func paintPatch(out io.Writer, palette console.Palette, patch string) {
	paint := map[describe.PatchLine]func(string) string{
		describe.PatchHeader: palette.Bold, describe.PatchHunk: palette.Dim, describe.PatchAdded: palette.Green, describe.PatchRemoved: palette.Red,
	}
	for kind, line := range describe.PatchLines(patch) {
		cells := strings.Split(line, "\t")
		for i, cell := range cells {
			cells[i] = termtext.Line(cell)
		}
		if line = strings.Join(cells, "\t"); paint[kind] != nil {
			line = paint[kind](line)
		}
		fmt.Fprintln(out, line)
	}
}
