package network

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"sync"
	"testing"
)

func TestNewTapsAreFreeThoughOtherVMsStartMeanwhile(t *testing.T) {
	if _, err := os.Stat("/dev/net/tun"); err != nil || os.Geteuid() != 0 {
		t.Skip("needs root and /dev/net/tun")
	}
	ctx, stop := context.WithCancel(t.Context())
	var forking sync.WaitGroup
	defer forking.Wait()
	defer stop()
	for range 8 {
		forking.Go(func() {
			for ctx.Err() == nil {
				_ = exec.Command("true").Run()
			}
		})
	}
	for range 60 {
		if err := makeAndOpenTaps(); err != nil {
			t.Fatal(err)
		}
	}
}

func makeAndOpenTaps() error {
	namespace, err := New(0)
	if err != nil {
		return err
	}
	defer namespace.Close()
	for _, link := range Links() {
		tap, err := namespace.OpenTap(link)
		if err := errors.Join(err, tap.Close()); err != nil {
			return err
		}
	}
	return nil
}
