package direct

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/sys/mountinfo"

	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/local"
	"example.com/space/cluster/internal/step"
)

// Unattended runs a home's engine for its systemd unit. Nobody has given a password for that, so root runs and reads
// only what it reaches through the home's anchor.
type Unattended struct {
	Home home.Home
	// Key is what root left in the engine's folder.
	Key string
	// Listeners holds only the URLs. Their ports are reused if they are free.
	Listeners home.Record
}

// Start returns once the engine is serving. Its sandboxes may still be resuming.
func (u Unattended) Start(ctx context.Context) error {
	if !anchored(u.Home) {
		if Running(u.Home) || hasMachines(u.Home) && poolMounted(u.Home) {
			return errors.New("the engine was started without the service: run `space up --service` to hand it over")
		}
		if err := mountInAnchor(u.Home, u.Key); err != nil {
			return err
		}
	}
	_, err := u.restart(ctx)
	return err
}

// Stop suspends the sandboxes, and leaves nothing running or mounted.
func (u Unattended) Stop(ctx context.Context, report step.Reporter) error {
	if !anchored(u.Home) {
		return nil
	}
	anchor := u.Home.Anchor()
	if Running(anchor) || hasMachines(anchor) {
		if err := u.suspend(ctx, report); err != nil {
			report.Note(fmt.Sprintf("Killing the VMs that were not suspended. Their processes are lost: %v", err))
		}
	}
	if err := clean(ctx, anchor, local.Programs{}, false); err != nil {
		return err
	}
	return Unanchor(u.Home)
}

func (u Unattended) suspend(ctx context.Context, report step.Reporter) error {
	anchor := u.Home.Anchor()
	token, err := os.ReadFile(anchor.TokenFile())
	if err != nil {
		return err
	}
	// The engine may have hung or crashed. Its VMs are in no unit, and live until the last one has stopped, so a new
	// engine can adopt them.
	endpoints, err := u.restart(ctx)
	if err != nil {
		return err
	}
	return shutdown(ctx, anchor, endpoints.connection(strings.TrimSpace(string(token))), false, report)
}

func (u Unattended) restart(ctx context.Context) (Endpoints, error) {
	anchor := u.Home.Anchor()
	if _, err := terminateEngine(ctx, anchor); err != nil {
		return Endpoints{}, err
	}
	log, err := openLogUnattended(u.Home, u.Key)
	if err != nil {
		return Endpoints{}, err
	}
	defer log.Close()
	return launchWithLog(ctx, anchor, u.Listeners, log)
}

func poolDir(files home.Home) string { return filepath.Join(files.EngineDir(), "worker", "pool") }

func hasMachines(files home.Home) bool {
	machines, _ := os.ReadDir(filepath.Join(poolDir(files), "machines"))
	return len(machines) > 0
}

// poolMounted distinguishes machines of the current boot from those that a power cut left in a pool that is a plain folder.
func poolMounted(files home.Home) bool {
	mounted, _ := mountinfo.Mounted(poolDir(files))
	return mounted
}

// NoteStarted writes into a record where the engine that the service started is listening. It needs no privileges.
func NoteStarted(files home.Home, record *home.Record) error {
	endpoints, err := home.ReadJSON[Endpoints](files.EndpointsFile())
	if err != nil {
		return err
	}
	record.APIURL, record.DataPlaneURL, record.E2BURL = endpoints.APIURL, endpoints.DataPlaneURL, endpoints.E2BURL
	record.StartedInBoot = local.BootID()
	return nil
}
