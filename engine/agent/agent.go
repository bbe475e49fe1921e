// Package agent is the entry point of space-guest, the init and agent inside a sandbox's VM. It is not for other programs.
package agent

import (
	"fmt"
	"log/slog"
	"os"

	"example.com/space/engine/internal/guest"
	"example.com/space/engine/internal/guest/builtin"
	"example.com/space/engine/internal/guest/machine"
	"example.com/space/engine/internal/guest/process"
	"example.com/space/engine/internal/guest/systemd"
)

// Main boots the VM and serves its worker, or loads the module that the kernel asks for, or is reboot, poweroff, halt
// or a built-in program. It returns an exit code.
func Main(args []string) int {
	log := slog.New(slog.NewTextHandler(os.Stderr, nil)).With("program", "space-guest")
	// The kernel's command line is "LOADER -q -- NAME".
	if len(args) == 4 && args[0] == machine.ModuleLoader {
		if machine.Modules.Load(args[3]) != nil {
			return 1
		}
		return 0
	}
	if len(args) == 2 && args[0] == systemd.Launcher {
		log.Error("cannot run systemd", "error", systemd.Launch(args[1]))
		return 1
	}
	if action, named := machine.PowerCommand(args[0]); named {
		if err := action.Request(args[1:]); err != nil {
			fmt.Fprintf(os.Stderr, "%s: %v\n", action, err)
			return 1
		}
		return 0
	}
	if program, named := builtin.Find(args[0]); named {
		if err := program(args[1:]); err != nil {
			fmt.Fprintln(os.Stderr, "space:", err)
			return 1
		}
		return 0
	}
	vm, err := machine.Boot(log, process.StartReaper())
	if err != nil {
		log.Error("cannot boot", "error", err)
		return 1
	}
	server := guest.NewServer(vm, vm.ProcessConfig())
	go server.Serve(vm.Listener())
	action := vm.AwaitPowerRequest()
	if err := server.ShutdownFromWithin(); err != nil {
		log.Warn("could not leave the disks clean", "error", err)
	}
	log.Error("cannot "+string(action), "error", action.Do())
	return 1
}
