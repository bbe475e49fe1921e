package client

import (
	"errors"
	"fmt"
	"io"
	"time"

	"example.com/space/engine"
)

// steadyAfter is how long a silent link must last to count as the end of an outage.
const steadyAfter = 5 * time.Second

// receive feeds Next from one link after another, until the session ends.
func (s *Session) receive(first link) {
	s.err = s.followLinks(first)
	if input := s.dial.input; input != nil {
		if errors.Is(s.err, io.EOF) {
			input.fail(io.ErrClosedPipe)
		} else {
			input.fail(s.err)
		}
	}
	close(s.events)
	close(s.done)
}

// followLinks returns io.EOF at the proper end of the session.
func (s *Session) followLinks(current link) error {
	away := outage{patience: s.dial.client.patience}
	for {
		opened := time.Now()
		err := s.follow(current, &away)
		current.close()
		if err == nil || isClosed(s.exited) {
			return io.EOF
		}
		if time.Since(opened) > steadyAfter {
			away.end()
		}
		s.setCutOff(true)
		for err != nil {
			if isClosed(s.leaving) {
				return errSessionClosed
			}
			if err := away.pause(s.ctx, err); err != nil {
				return err
			}
			current, err = s.dial.connect(s.ctx)
		}
	}
}

// follow reads one link to its end.
func (s *Session) follow(current link, away *outage) error {
	for {
		event, err := current.next()
		if err != nil {
			return err
		}
		if event.Type == engine.EventProcessStarted { // Each link that reaches the process begins with it.
			s.setCutOff(false)
		}
		switch event.Type {
		case engine.EventProcessStarted:
			if !s.started {
				s.started = true
				err = s.deliver(event)
			}
		case engine.EventStdout, engine.EventStderr, engine.EventResyncRequired:
			away.end()
			s.dial.after = event.Seq
			err = s.deliver(event)
		case engine.EventSandboxState:
			err = s.deliver(event)
		case engine.EventProcessExited:
			err = s.deliverExit(event)
		case engine.EventInputAccepted, engine.EventControlAccepted:
			away.end()
		case engine.EventError:
			err = errorOf(event)
		case engine.EventClosed:
			return s.closedFor(event.Reason)
		default: // A newer engine may have more to say.
		}
		if err != nil {
			return err
		}
	}
}

func (s *Session) setCutOff(cutOff bool) {
	if s.cutOff == cutOff {
		return
	}
	s.cutOff = cutOff
	select {
	case <-s.outages:
	default:
	}
	s.outages <- cutOff
}

func (s *Session) deliver(event engine.Event) error {
	select {
	case s.events <- event:
		return nil
	case <-s.leaving:
		return nil
	case <-s.ctx.Done():
		return s.ctx.Err()
	}
}

func (s *Session) deliverExit(event engine.Event) error {
	if isClosed(s.exited) {
		return nil
	}
	close(s.exited)
	if s.dial.input != nil {
		s.dial.input.fail(io.ErrClosedPipe)
	}
	return s.deliver(event)
}

func (s *Session) closedFor(reason string) error {
	s.released = reason == engine.ReasonClientClosed
	if s.released || isClosed(s.exited) || (s.dial.noFollow && reason == engine.ReasonCaughtUp) {
		return nil
	}
	return fmt.Errorf("%w: it closed the stream early (%.40s)", ErrUnreachable, reason)
}

func errorOf(event engine.Event) *engine.Error {
	failure := engine.Errorf(event.Code, "%s", event.Message).WithReason(engine.ErrorReason(event.Reason))
	if event.Retryable != nil {
		failure.Retryable = *event.Retryable
	}
	return failure
}
