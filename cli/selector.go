package cli

import (
	"context"
	"errors"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
)

// selector is the --label flags of a command. A sandbox has to match them all.
type selector []string

func (s *selector) addTo(cmd *cobra.Command, usage string) {
	cmd.Flags().FuncP("label", "l", usage+" labelled `KEY=VALUE`, or KEY with any value; if repeated, all must match", s.add)
}

// add rejects an empty key, as an unset shell variable produces, and the negation operators of other tools.
func (s *selector) add(text string) error {
	key, _, _ := strings.Cut(text, "=")
	switch {
	case strings.Trim(key, ", ") == "" || strings.ContainsFunc(key, unicode.IsControl):
		return errors.New("it names no label: give KEY=VALUE, or KEY for any value")
	case strings.HasPrefix(key, "!") || strings.HasSuffix(key, "!"):
		return errors.New("labels cannot be negated: give KEY=VALUE, or KEY for any value")
	}
	*s = append(*s, text)
	return nil
}

// addInPlaceOfNames lets cmd take either the selector or the sandboxes that its usage names, like "SANDBOX...".
func (s *selector) addInPlaceOfNames(cmd *cobra.Command) {
	s.addTo(cmd, "instead of names, select the sandboxes")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch {
		case len(*s) == 0:
			return takesAsUsed(cmd, args)
		case len(args) > 0:
			return usageErrorf("%.80q and --label both select sandboxes: give one or the other", args[0])
		default:
			return nil
		}
	}
}

// choose returns the names or ids of the matching sandboxes. Without a selector, it returns named.
func (s selector) choose(ctx context.Context, app *app, named []string) (refs []string, err error) {
	api, err := app.client()
	if err != nil || len(s) == 0 {
		return named, err
	}
	matches, err := api.Sandboxes(ctx, s...)
	if err != nil {
		return nil, err
	}
	if len(matches) == 0 {
		app.Noticef("No sandbox is labelled %.200q.", strings.Join(s, " and "))
	}
	app.selected = map[string]sandbox{}
	for _, match := range matches {
		app.selected[match.Label()] = sandbox{api: api, id: match.ID, label: match.Label()}
		refs = append(refs, match.Label())
	}
	return refs, nil
}
