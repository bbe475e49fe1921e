package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/project"
)

func newInitCommand(app *app) *cobra.Command {
	var schema bool
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a space.yaml for the project in this folder",
		Long: `Write the project file that space dev reads, with a template and set-up commands for the languages and lock
files that are in the current folder. An existing file is never replaced.`,
		Example: `  space init
  space init --schema > space.schema.json`,
		RunE: func(*cobra.Command, []string) error {
			if schema {
				_, err := io.WriteString(app.Out, project.Schema)
				return err
			}
			return runInit(app)
		},
	}
	cmd.Flags().BoolVar(&schema, "schema", false, "print the file's JSON Schema instead")
	return cmd
}

func runInit(app *app) error {
	file, err := os.OpenFile(project.FileName, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already: edit it, or delete it first", project.FileName)
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(project.Detect("."))
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(project.FileName))
	}
	app.Noticef("Wrote %s. Next: space dev", project.FileName)
	return nil
}
