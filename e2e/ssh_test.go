//go:build e2e

package e2e

import (
	"bufio"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/net/proxy"

	h "example.com/space/e2e/internal/harness"
)

// openSSH runs the real clients in a folder that holds their only configuration.
type openSSH struct{ dir string }

func newOpenSSH(t *testing.T) openSSH {
	for _, program := range []string{"ssh", "scp", "sftp", "rsync"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("needs %s: run `make image-tools`", program)
		}
	}
	o := openSSH{t.TempDir()}
	h.Check(t, os.WriteFile(o.path("config"), []byte(space.Must(t, "ssh-config")+"\n"), 0o600))
	return o
}

func (o openSSH) path(name string) string { return filepath.Join(o.dir, name) }

// command has no SPACE_HOME, as under an editor.
func (o openSSH) command(program string, args ...string) *exec.Cmd {
	configured := []string{"-F", "config"}
	if program == "rsync" {
		configured = []string{"-e", "ssh -F config"}
	}
	cmd := exec.Command(program, slices.Concat(configured, args)...)
	cmd.Dir, cmd.Env = o.dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + o.dir, "TERM=vt220"}
	return cmd
}

func (o openSSH) pipe(t *testing.T, input, program string, args ...string) h.Result {
	t.Helper()
	cmd := o.command(program, args...)
	cmd.Stdin = strings.NewReader(input)
	return h.Start(t, cmd).Wait()
}

func (o openSSH) run(t *testing.T, program string, args ...string) h.Result {
	t.Helper()
	return o.pipe(t, "", program, args...)
}

func TestSSH(t *testing.T) {
	quick(t)
	o, name := newOpenSSH(t), unique("My.box")
	box, host := space.Create(t, "--name", name), name+".space"

	t.Run("commands", func(t *testing.T) {
		box.Do("pause")
		o.run(t, "ssh", "-o", "SetEnv=GREETING=hello", host, `echo $USER $PWD $0 $GREETING; echo `+"\xff"+` >&2; exit 7`).
			Is(7, "user /home/user bash hello\n", "\xff\n")
		o.pipe(t, "echo $0 $USER $PWD", "ssh", "-T", "root@"+box.ID+".space").Is(0, "-bash root /root\n", "")
		data := randomBytes(3 << 20) // more than SSH's window
		o.pipe(t, data, "ssh", host, "cat").Is(0, data, "")
	})

	t.Run("refusals", func(t *testing.T) {
		o.run(t, "ssh", "no-such-box.space", "true").Fails(255, `there is no sandbox "no-such-box"`)
		o.run(t, "ssh", "nobody-here@"+host, "true").Fails(126, `no user "nobody-here"`)
		o.run(t, "ssh", "-o", "ExitOnForwardFailure=yes", "-N", "-R", "8100:localhost:8100", host).Fails(255, "(-R) is refused")
		o.run(t, "ssh", "-W", "elsewhere.invalid:80", host).Fails(255, "only the sandbox's own ports")
		o.run(t, "ssh", "-W", "localhost:8009", host).Fails(255, "port 8009")
	})

	t.Run("terminal", func(t *testing.T) {
		cmd := o.command("ssh", host)
		cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `stty erase ^H; "$@"; code=$?; stty erase '^?'; exit $code`, "sh"}, cmd.Args...)
		term := h.OnTerminal(t, cmd)
		term.Expect("$ ")
		term.Type("echo $TERM $SSH_TTY; stty -a\r")
		for _, shown := range []string{"vt220 /dev/pts/", "rows 24; columns 80", "erase = ^H"} {
			term.Expect(shown)
		}
		term.Resize(100, 40)
		term.Type("until [ \"$(stty size)\" = '40 100' ]; do sleep 0.1; done; exit 3\r")
		h.Equal(t, "the exit code", term.Wait().Code, 3)
	})

	t.Run("a command ends with its reader", func(t *testing.T) {
		left := h.Start(t, o.command("ssh", host, `trap 'touch hung-up' HUP; echo ready; sleep 600 & wait`))
		left.Expect("ready")
		left.Signal(os.Kill)
		box.Await("test -e hung-up")

		head, stdout, err := os.Pipe()
		h.Check(t, err)
		cmd := o.command("ssh", host, "while echo more; do sleep 0.1; done")
		cmd.Stdout = stdout
		endless := h.Start(t, cmd)
		h.Check(t, errors.Join(stdout.Close(), head.Close()))
		h.Equal(t, "the exit code", endless.Wait().Code, 255)
	})

	t.Run("ports", func(t *testing.T) {
		h.Start(t, space.Command("exec", box.ID, "--", "python", "-c", portServices)).Expect("listening")
		socks := unusedAddress(t)
		editor := h.Start(t, o.command("ssh", "-o", "ExitOnForwardFailure=yes", "-L", "./echo:localhost:8001", "-D", socks, host, "echo ready; sleep 600"))
		editor.Expect("ready")
		conn, err := net.Dial("unix", o.path("echo"))
		h.Check(t, err)
		assertEchoesAfterHalfClose(t, conn, 1<<20)
		dialer, err := proxy.SOCKS5("tcp", socks, nil, nil)
		h.Check(t, err)
		conn, err = dialer.Dial("tcp", "[::1]:8002")
		h.Check(t, err)
		assertEchoesAfterHalfClose(t, conn, 100)
	})

	t.Run("files", func(t *testing.T) { testSSHFiles(t, o, box, host) })
	t.Run("channels and signals", func(t *testing.T) { testSSHChannels(t, host) })
}

func unusedAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	h.Check(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// testSSHChannels uses Go's client, since OpenSSH's neither sends signals nor reports them.
func testSSHChannels(t *testing.T, host string) {
	ours, theirs := net.Pipe()
	cmd := space.Command("ssh-proxy", host)
	cmd.Stdin, cmd.Stdout = theirs, theirs
	server := h.Start(t, cmd)
	conn, channels, requests, err := ssh.NewClientConn(ours, host, &ssh.ClientConfig{User: "user", HostKeyCallback: ssh.InsecureIgnoreHostKey()})
	h.Check(t, err)
	peer := ssh.NewClient(conn, channels, requests)
	defer peer.Close()
	start := func(script string) (*ssh.Session, io.Reader) {
		session, err := peer.NewSession()
		h.Check(t, err)
		stdout, err := session.StdoutPipe()
		h.Check(t, err)
		h.Check(t, session.Start(script))
		return session, stdout
	}

	const size = 4 << 20 // more than SSH's window, and unread while the other channel is at work
	stalled, zeros := start("head -c 4M /dev/zero")
	sleeper, ready := start("echo; exec sleep 600")
	_, err = bufio.NewReader(ready).ReadByte()
	h.Check(t, err)
	h.Check(t, sleeper.Signal(ssh.SIGUSR1))
	exit, ok := errors.AsType[*ssh.ExitError](sleeper.Wait())
	if !ok || exit.Signal() != "USR1" {
		t.Fatalf("the signalled command ended with %v", exit)
	}
	read, err := io.Copy(io.Discard, zeros)
	h.Check(t, errors.Join(err, stalled.Wait()))
	h.Equal(t, "the bytes of the stalled channel", read, size)

	session, err := peer.NewSession()
	h.Check(t, err)
	granted, err := session.SendRequest("auth-agent-req@openssh.com", true, nil)
	h.Check(t, err)
	h.Equal(t, "whether the agent is forwarded", granted, false)
	server.ExpectNotice("(-A) is refused")
}
