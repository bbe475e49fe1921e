// Package crashpoint labels the steps between which the engine may die, so that a test can kill it at each.
//
// It acts only in a program that was linked with -X for enabled. There, the file PROGRAM.survived arms it: the program
// dies at the first label that is not a line of that file, after removing it and writing the label to PROGRAM.died.
package crashpoint

import (
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
)

var (
	enabled string
	dying   sync.Mutex
)

// At marks a step as done.
func At(label string) {
	if enabled != "" {
		dieIfNew(label)
	}
}

func dieIfNew(label string) {
	dying.Lock()
	defer dying.Unlock()
	program, _ := os.Executable()
	survived, err := os.ReadFile(program + ".survived")
	if err != nil || slices.Contains(strings.Split(string(survived), "\n"), label) {
		return
	}
	if os.Remove(program+".survived") != nil { // the test has just disarmed it
		return
	}
	if err := os.WriteFile(program+".died", []byte(label), 0o600); err != nil {
		panic(err)
	}
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL) // a process may always signal itself
	select {}
}
