package guest

import (
	"errors"
	"net"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/guest/account"
	"example.com/space/engine/internal/guest/files"
	"example.com/space/engine/internal/guestapi"
)

func (s *Server) freeze(disks guestapi.Disks) error {
	s.lifecycle.Lock()
	defer s.lifecycle.Unlock()
	s.frozen = true
	s.processes.Hold()
	err := s.machine.Freeze(disks)
	if err != nil {
		s.release()
	}
	return err
}

func (s *Server) release() {
	s.frozen = false
	s.processes.Release()
	s.thawed.Broadcast()
}

func (s *Server) thaw(now time.Time) error {
	s.lifecycle.Lock()
	defer s.lifecycle.Unlock()
	defer s.release()
	return errors.Join(s.machine.SetClock(now), s.machine.Thaw())
}

func (s *Server) activate(c *call) error {
	s.lifecycle.Lock()
	defer s.lifecycle.Unlock()
	identity := c.Identity
	if identity.Restored {
		s.dropCallsBut(c)
	}
	if err := s.machine.Activate(identity); err != nil {
		return err
	}
	defaults := account.Defaults{User: identity.User, Workdir: identity.Workdir}
	s.mu.Lock()
	isNew := defaults != s.defaults
	s.token, s.defaults = identity.Token, defaults
	s.mu.Unlock()
	// An image may name a folder which it lacks. If making it fails, each command says why.
	if isNew && defaults.Workdir != "" {
		_ = s.makeDir(".", defaults)
	}
	s.release()
	if identity.StartSystemd {
		_ = s.machine.StartSystemd() // it is on the console, and commands still work
	}
	return nil
}

func (s *Server) startSystemd() error {
	s.lifecycle.Lock()
	defer s.lifecycle.Unlock()
	if s.frozen {
		return engine.Errorf(engine.CodeFailedPrecondition, "a frozen sandbox cannot start systemd: wake it first")
	}
	return s.machine.StartSystemd()
}

// dropCallsBut ends the calls that were saved with the guest. Their callers were connected to the VM that was saved.
func (s *Server) dropCallsBut(keep *call) {
	s.mu.Lock()
	for c := range s.calls {
		if conn, isTCP := c.conn.(*net.TCPConn); isTCP && c != keep {
			_ = conn.SetLinger(0) // nobody would take what is unsent
			_ = conn.Close()
		}
	}
	s.mu.Unlock()
	s.processes.RefuseWaiting()
}

func (s *Server) makeDir(path string, defaults account.Defaults) error {
	target, err := files.Resolve(guestapi.FileTarget{Path: path}, s.accounts, defaults)
	if err == nil {
		_, err = target.MakeDir()
	}
	return err
}

func (s *Server) mountVolumes(paths []string, defaults account.Defaults) error {
	s.lifecycle.Lock()
	defer s.lifecycle.Unlock()
	if s.frozen {
		return engine.Errorf(engine.CodeFailedPrecondition, "a frozen sandbox cannot mount volumes: wake it first")
	}
	owner, err := s.accounts.Lookup(defaults.User)
	if err != nil {
		return err
	}
	for i, path := range paths {
		if err := s.makeDir(path, defaults); err != nil {
			return engine.Errorf(engine.CodeInvalidRequest,
				"a volume cannot be mounted at %.200q (%v): give a folder, or a path that is free", path, err)
		}
		if err := s.machine.MountVolume(guestapi.Drive(i), path, owner); err != nil {
			return engine.Errorf(engine.CodeFailedPrecondition,
				"the volume for %.200q does not mount (%v): its filesystem may be damaged, see the sandbox's console", path, err)
		}
	}
	return nil
}

func (s *Server) releaseDisk() error {
	s.lifecycle.Lock()
	defer s.lifecycle.Unlock()
	return s.machine.ReleaseDisk()
}

func (s *Server) shutdown(root bool) error {
	s.lifecycle.Lock()
	defer s.lifecycle.Unlock()
	s.processes.Close()
	return s.machine.Shutdown(root)
}

// ShutdownFromWithin is a shutdown that the guest asked for. It waits out a capture, whose disks must stay as they are.
func (s *Server) ShutdownFromWithin() error {
	s.lifecycle.Lock()
	defer s.lifecycle.Unlock()
	for s.frozen {
		s.thawed.Wait()
	}
	s.processes.Close()
	return s.machine.Shutdown(true)
}
