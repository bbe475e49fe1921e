package builtin

import (
	"io"
	"os"

	"github.com/pkg/sftp"
)

// maxReadBytes is the most that OpenSSH's clients take in one reply. Some clients read a shorter reply as the file's end.
const maxReadBytes = 255 << 10

func serveSFTP([]string) error {
	goHome()
	streams := struct {
		io.Reader
		io.WriteCloser
	}{os.Stdin, os.Stdout}
	server, err := sftp.NewServer(streams, sftp.WithMaxTxPacket(maxReadBytes))
	if err != nil {
		return err
	}
	return server.Serve()
}
