package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"example.com/space/cli/internal/console"
	"example.com/space/cli/internal/workspace"
	"example.com/space/engine/lib/termtext"
)

type diffOptions struct{ stat, nameOnly, binary, json bool }

func newDiffCommand(app *app) *cobra.Command {
	var options diffOptions
	cmd := &cobra.Command{
		Use:   "diff SANDBOX",
		Short: "Show what a sandbox changed in its workspace",
		Long: `Show a sandbox's unapplied workspace changes, as a unified diff. Ignored files are left out.
When piped, the output is a patch for git apply. As with git diff, a patch that changes binary files needs
--binary.`,
		Example: `  space diff dev
  space diff dev --stat
  space diff dev --binary > fix.patch`,
		RunE: func(cmd *cobra.Command, args []string) error { return runDiff(cmd.Context(), app, options, args[0]) },
	}
	cmd.Flags().BoolVar(&options.stat, "stat", false, "count the changed lines of each file")
	cmd.Flags().BoolVar(&options.nameOnly, "name-only", false, "print only the paths")
	cmd.Flags().BoolVar(&options.binary, "binary", false, "include the contents of binary files, for git apply")
	addJSONFlag(cmd, &options.json)
	return cmd
}

func runDiff(ctx context.Context, app *app, options diffOptions, ref string) error {
	if options.stat && options.nameOnly {
		return usageErrorf("--stat cannot be used with --name-only")
	}
	opened, label, err := app.openWorkspace(ctx, ref)
	if err != nil {
		return err
	}
	defer opened.Close()
	review, err := opened.Review(ctx)
	if err != nil {
		return fmt.Errorf("cannot compare the workspace of %s: %w", label, err)
	}
	switch {
	case options.json:
		files, err := countChanges(opened, review.Changes)
		if err != nil {
			return err
		}
		return app.JSON(files)
	case len(review.Changes) == 0:
		if app.OutIsTerminal() {
			app.Noticef("No files have changed in %s.", label)
		}
		return nil
	case options.nameOnly:
		for _, change := range review.Changes {
			if err := app.Println(termtext.Line(change.Path)); err != nil {
				return err
			}
		}
		return nil
	case options.stat:
		return printStat(app, opened, review.Changes)
	default:
		return printPatch(app, opened, review.Changes, options.binary)
	}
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
	inHunks := false
	for line := range strings.Lines(patch) {
		cells := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		for i, cell := range cells {
			cells[i] = termtext.Line(cell)
		}
		line = strings.Join(cells, "\t")
		inHunks = strings.HasPrefix(line, "@@") || inHunks && !strings.HasPrefix(line, "diff ")
		switch {
		case !inHunks:
			line = palette.Bold(line)
		case strings.HasPrefix(line, "@@"):
			line = palette.Dim(line)
		case strings.HasPrefix(line, "+"):
			line = palette.Green(line)
		case strings.HasPrefix(line, "-"):
			line = palette.Red(line)
		}
		fmt.Fprintln(out, line)
	}
}
