package cli

import (
	"context"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"example.com/space/engine/client"
	"example.com/space/engine/lib/termtext"
)

// listFlags choose the form of a list.
type listFlags struct {
	quiet, json bool
}

func (f *listFlags) addTo(cmd *cobra.Command, keys string) {
	cmd.Flags().BoolVarP(&f.quiet, "quiet", "q", false, "print only "+keys)
	addJSONFlag(cmd, &f.json)
}

// listing describes the table for one kind of object. The first column is what -q prints.
type listing[T any] struct {
	header []string
	row    func(T) []string
	// empty is the notice shown on a terminal when the list is empty.
	empty string
}

func (l listing[T]) print(app *app, form listFlags, items []T) error {
	if form.json {
		return app.JSON(items)
	}
	rows := make([][]string, len(items))
	for i, item := range items {
		rows[i] = l.row(item)
	}
	if form.quiet {
		for _, row := range rows {
			if err := app.Println(termtext.Line(row[0])); err != nil {
				return err
			}
		}
		return nil
	}
	if len(rows) == 0 && app.OutIsTerminal() {
		app.Noticef("%s", l.empty)
		return nil
	}
	return app.Table(l.header, rows)
}

// age formats a time as an age. A time in the future is "now", because the engine's clock may be ahead.
func age(since time.Time) string {
	if time.Since(since) < time.Second {
		return "now"
	}
	return humanize.Time(since)
}

func orEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}

// command makes cmd print the list that fetch returns. keys describes what --quiet prints.
func (l listing[T]) command(
	app *app, fetch func(*client.Client, context.Context) ([]T, error), keys string, cmd *cobra.Command,
) *cobra.Command {
	var form listFlags
	form.addTo(cmd, keys)
	cmd.RunE = app.withClient(func(ctx context.Context, api *client.Client, _ []string) error {
		items, err := fetch(api, ctx)
		if err != nil {
			return err
		}
		return l.print(app, form, items)
	})
	return cmd
}
