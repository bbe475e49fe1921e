// Package sshd is an SSH server for one connection, whose sessions and forwarded ports are a sandbox's.
// It opens no file, process or port of this machine.
package sshd

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"net"
	"sync"

	"golang.org/x/crypto/ssh"

	"example.com/space/engine"
	"example.com/space/engine/client"
)

// DefaultUser stands for the template's user, since SSH always sends a name.
const DefaultUser = "space-default"

// version must start with OpenSSH, because only then does ssh report that its output is no longer read, as in `ssh … |
// head`.
const version = "SSH-2.0-OpenSSH_compatible space"

// Server serves SSH for one sandbox.
type Server struct {
	API     *client.Client
	Sandbox engine.SandboxID
	// Label is the sandbox's name or id, as the user would type it.
	Label string
	// Notify shows the user a message that SSH cannot carry. The text may come from the guest.
	Notify func(text string)
}

// Serve returns when the client has disconnected or ctx has ended, after hanging up the sessions. It does not
// authenticate the client, so conn must be private to the holder of the API token.
func (s *Server) Serve(ctx context.Context, conn net.Conn) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	config, err := newConfig()
	if err != nil {
		return err
	}
	peer, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return fmt.Errorf("the SSH handshake failed: %w", err)
	}
	user := peer.User()
	if user == DefaultUser {
		user = ""
	}
	var serving sync.WaitGroup
	serving.Go(func() { s.refuseAll(requests) })
	for offer := range channels {
		switch offer.ChannelType() {
		case "session":
			serving.Go(func() { s.serveSession(ctx, offer, user) })
		case "direct-tcpip":
			serving.Go(func() { s.serveForward(ctx, offer) })
		default:
			s.reject(offer, ssh.UnknownChannelType,
				fmt.Errorf("%.40q channels are not supported: forward a TCP port instead", offer.ChannelType()))
		}
	}
	cancel()
	serving.Wait()
	return nil
}

// newConfig generates a new host key each time. A stable key would prove nothing, because the client itself starts this
// program.
func newConfig() (*ssh.ServerConfig, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	signer, err := ssh.NewSignerFromKey(key)
	if err != nil {
		return nil, err
	}
	config := &ssh.ServerConfig{NoClientAuth: true, ServerVersion: version}
	config.AddHostKey(signer)
	return config, nil
}

// refuseAll also answers keepalives, for which any reply will do.
func (s *Server) refuseAll(requests <-chan *ssh.Request) {
	for request := range requests {
		if request.Type == "tcpip-forward" || request.Type == "streamlocal-forward@openssh.com" {
			s.Notify("remote forwarding (-R) is refused: it would give the sandbox a way around its network policy. See `space net --help`")
		}
		_ = request.Reply(false, nil)
	}
}

// reject also prints the reason, because ssh hides the server's reason at the configured LogLevel.
func (s *Server) reject(offer ssh.NewChannel, reason ssh.RejectionReason, err error) {
	s.Notify(err.Error())
	_ = offer.Reject(reason, err.Error())
}
