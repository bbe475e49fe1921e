package cli

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"example.com/space/cluster"
)

func newUninstallCommand(app *app) *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Delete everything that space has stored on this host",
		Long: `Delete this home with its sandboxes, snapshots, volumes and templates, its systemd service, Kind's node image,
and the cache. Asks for confirmation first, and finally prints how to remove the programs themselves.
Other homes are kept, and so are files in the cache folder that space did not create. To undo space ssh-config
--install, run space ssh-config --uninstall.`,
		Example: "  space uninstall\n  space uninstall --yes",
		RunE:    func(cmd *cobra.Command, _ []string) error { return runUninstall(cmd.Context(), app, yes) },
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "delete without asking")
	return cmd
}

func runUninstall(ctx context.Context, app *app, yes bool) error {
	home, err := cluster.DefaultHome()
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	var found bool
	err = app.operate(yes, func(operator cluster.Operator) (err error) {
		found, err = home.Uninstall(ctx, operator)
		return err
	})
	if err != nil {
		return err
	}
	if !found {
		app.Noticef("Nothing is installed in %s, and nothing is cached.", home.Dir())
	}
	app.Noticef("To remove the programs themselves, run:\n  %s", removalCommand(ctx, self))
	return purgeLocalState(home)
}

// removalCommand is a line for a shell that removes the program at self, with what was installed beside it.
func removalCommand(ctx context.Context, self string) string {
	if owner, _ := exec.CommandContext(ctx, "dpkg-query", "--search", self).Output(); strings.HasPrefix(string(owner), "space: ") {
		return "sudo apt remove space"
	}
	bin := filepath.Dir(self)
	words := []string{"rm", "-r"}
	if unix.Access(bin, unix.W_OK) != nil {
		words = append([]string{"sudo"}, words...)
	}
	for _, file := range []string{
		filepath.Base(self), "spaced", "space-guest", "../share/doc/space", "../share/bash-completion/completions/space",
		"../share/zsh/site-functions/_space", "../share/fish/vendor_completions.d/space.fish", "../share/man/man1/space.1.gz",
	} {
		path := filepath.Join(bin, file)
		if _, err := os.Lstat(path); err != nil {
			continue
		}
		words = append(words, shellescape.Quote(path))
		if stem, isManual := strings.CutSuffix(path, ".1.gz"); isManual {
			words = append(words, shellescape.Quote(stem)+"-*.1.gz")
		}
	}
	return strings.Join(words, " ")
}
