package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	encryption "filippo.io/age"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/lib/termtext"
)

const passphraseVariable = "SPACE_BACKUP_PASSPHRASE"

func newBackupCommand(app *app) *cobra.Command {
	var asJSON bool
	report := func(done string, summary engine.BackupSummary) error {
		for _, item := range summary.LeftOut {
			app.Noticef("The backup lacks %s", termtext.Line(item))
		}
		if app.Noticef("%s %s.", done, describeBackup(summary)); asJSON {
			return app.JSON(summary)
		}
		return nil
	}
	create := &cobra.Command{
		Use:   "create FILE",
		Short: "Write an encrypted backup of the whole engine",
		Long: `Write the engine's templates, snapshots, sandboxes, volumes, secrets, users and tokens to one encrypted file.
Running sandboxes keep running, and are restored as suspended ones. If something cannot be read, the file has
all the rest, and the exit code is 1.
The passphrase comes from ` + passphraseVariable + `, or else from a prompt or stdin. Nothing can restore the
backup without it.`,
		Example: "  space backup create space.backup",
		RunE: app.withClient(func(ctx context.Context, api *client.Client, args []string) error {
			summary, err := app.createBackup(ctx, api, args[0])
			if err == nil {
				err = report("Saved", summary)
			}
			if err == nil && len(summary.LeftOut) > 0 {
				return errors.New("the backup is not complete, but what it has can be restored")
			}
			return err
		}),
	}
	restore := &cobra.Command{
		Use:   "restore FILE",
		Short: "Restore a backup to a fresh engine",
		Long: `Restore a backup to an engine that has no sandboxes, snapshots, volumes, secrets or tokens yet, in any mode.
The whole file is verified before anything is changed.`,
		Example: "  space up\n  space backup restore space.backup",
		RunE: app.withClient(func(ctx context.Context, api *client.Client, args []string) error {
			summary, err := app.restoreBackup(ctx, api, args[0])
			if err != nil {
				return err
			}
			return report("Restored", summary)
		}),
	}
	addJSONFlag(create, &asJSON)
	addJSONFlag(restore, &asJSON)
	return asParent(&cobra.Command{Use: "backup", Short: "Back up the engine, and restore it", Example: "  space backup create space.backup"},
		create, restore)
}

func describeBackup(s engine.BackupSummary) string {
	return english.WordSeries([]string{
		english.Plural(s.Templates, "template", ""), english.Plural(s.Snapshots, "snapshot", ""), english.Plural(s.Sandboxes, "sandbox", ""),
		english.Plural(s.Volumes, "volume", ""), english.Plural(s.Secrets, "secret", ""),
	}, "and")
}

// passphrase asks twice for a new one on a terminal.
func (a *app) passphrase(ctx context.Context, isNew bool) (string, error) {
	const maxBytes = 1024
	if given := os.Getenv(passphraseVariable); given != "" {
		return given, nil
	}
	typed, err := a.ReadSecret(ctx, "Passphrase", maxBytes)
	if err == nil && typed == "" {
		return "", errors.New("a backup needs a passphrase: type one, or set " + passphraseVariable)
	}
	if err != nil || !isNew || !a.InIsTerminal() {
		return typed, err
	}
	again, err := a.ReadSecret(ctx, "The same again", maxBytes)
	if err == nil && again != typed {
		err = errors.New("the passphrases differ")
	}
	return typed, err
}

func (a *app) createBackup(ctx context.Context, api *client.Client, path string) (summary engine.BackupSummary, err error) {
	passphrase, err := a.passphrase(ctx, true)
	if err != nil {
		return summary, err
	}
	recipient, err := encryption.NewScryptRecipient(passphrase)
	if err != nil {
		return summary, err
	}
	err = writeWhole(path, func(to io.Writer, _ string) error {
		encrypted, err := encryption.Encrypt(to, recipient)
		if err == nil {
			summary, err = api.Backup(ctx, encrypted)
		}
		if err != nil {
			return err
		}
		return encrypted.Close()
	})
	return summary, err
}

func (a *app) restoreBackup(ctx context.Context, api *client.Client, path string) (none engine.BackupSummary, err error) {
	file, err := os.Open(path)
	if err != nil {
		return none, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return none, fmt.Errorf("%s is not a regular file, which a restore needs because it reads the backup twice", path)
	}
	passphrase, err := a.passphrase(ctx, false)
	if err != nil {
		return none, err
	}
	identity, err := encryption.NewScryptIdentity(passphrase)
	if err != nil {
		return none, err
	}
	content, size, err := encryption.DecryptReaderAt(file, info.Size(), identity)
	open := func() *bufio.Reader { return bufio.NewReaderSize(io.NewSectionReader(content, 0, size), 1<<20) }
	for verified := open(); err == nil; err = ctx.Err() {
		if _, err = verified.Discard(64 << 20); err != nil {
			break
		}
	}
	if _, wrong := errors.AsType[*encryption.NoIdentityMatchError](err); wrong {
		return none, fmt.Errorf("the passphrase does not open %s, and nothing was changed", path)
	} else if ctx.Err() != nil {
		return none, ctx.Err()
	} else if content == nil || err != io.EOF { //nolint:errorlint // a wrapped EOF is a file that was cut short
		return none, fmt.Errorf("%s is damaged, or is not a backup, and nothing was changed: %.200s", path, termtext.Line(err.Error()))
	}
	return api.Restore(ctx, open())
}
