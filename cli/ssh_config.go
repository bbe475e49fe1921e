package cli

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"example.com/space/cli/internal/sshconfig"
	"example.com/space/cluster"
)

type sshConfigOptions struct {
	install, uninstall bool
	except             []string
}

func newSSHConfigCommand(app *app) *cobra.Command {
	var options sshConfigOptions
	cmd := &cobra.Command{
		Use:   "ssh-config",
		Short: "Configure ssh, scp, rsync and editors to reach sandboxes as NAME.space",
		Long: `Print the SSH configuration that lets ssh, scp, sftp, rsync and remote editors reach a sandbox as NAME.space.
It covers all sandboxes, including future ones. The image needs no sshd, and you need no key.
--install writes it to ~/.ssh/space.conf, and includes that file in ~/.ssh/config. Run it again if this
program or its home moves.`,
		Example: `  space ssh-config --install
  ssh dev.space
  scp notes.txt root@dev.space:/etc/motd
  space ssh-config > ssh.conf && ssh -F ssh.conf -L 8000:localhost:8000 dev.space`,
		RunE: func(*cobra.Command, []string) error { return runSSHConfig(app, options) },
	}
	cmd.Flags().BoolVar(&options.install, "install", false, "add the configuration to ~/.ssh/config instead of printing it")
	cmd.Flags().BoolVar(&options.uninstall, "uninstall", false, "undo --install")
	cmd.Flags().StringSliceVar(&options.except, "except", nil,
		"exclude a real `HOST` whose name ends in .space; repeatable, and * matches anything")
	return cmd
}

func runSSHConfig(app *app, options sshConfigOptions) error {
	if options.uninstall {
		if options.install || len(options.except) > 0 {
			return usageErrorf("--uninstall cannot be used with other flags")
		}
		return uninstallSSHConfig(app)
	}
	text, err := renderSSHConfig(options.except)
	if err != nil {
		return err
	}
	if !options.install {
		_, err = fmt.Fprint(app.Out, text)
		return err
	}
	folder, err := sshFolder()
	if err == nil {
		err = folder.Install(text)
	}
	if err != nil {
		return fmt.Errorf("%w: put what `space ssh-config` prints at the top of ssh's configuration yourself", err)
	}
	app.Noticef("Wrote %s, which %s includes.\nNext: ssh NAME.space", folder.Included(), folder.Config())
	return nil
}

func uninstallSSHConfig(app *app) error {
	folder, err := sshFolder()
	if err == nil {
		err = folder.Uninstall()
	}
	if err == nil {
		app.Noticef("%s does not include space's configuration now.", folder.Config())
	}
	return err
}

func sshFolder() (sshconfig.Folder, error) {
	dir, err := os.UserHomeDir()
	return sshconfig.Folder(filepath.Join(dir, ".ssh")), err
}

// renderSSHConfig uses absolute paths for the program and the home, because an editor may lack the shell's PATH and
// SPACE_HOME.
func renderSSHConfig(except []string) (string, error) {
	program, err := os.Executable()
	if err != nil {
		return "", err
	}
	home, err := cluster.DefaultHome()
	if err != nil {
		return "", err
	}
	dir, err := filepath.Abs(home.Dir())
	if err != nil {
		return "", err
	}
	return sshconfig.Render([]string{program, sshProxyName, "--home", dir, "--"}, except)
}
