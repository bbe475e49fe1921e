package templatebuild

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"example.com/space/cli/internal/flagvalue"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

// IsFileSecret tells Docker's form of --secret from the name of one of the engine's secrets.
func IsFileSecret(text string) bool { return strings.Contains(text, "=") }

// ReadSecret reads what Docker's --secret names. With only an id, that is the variable of that name, or else the file.
func ReadSecret(text string) (id string, value []byte, err error) {
	fields, err := flagvalue.Fields(text, "id", "type", "src", "source", "env")
	if err != nil {
		return "", nil, err
	}
	id, kind := fields["id"], fields["type"]
	source := cmp.Or(fields["env"], fields["src"], fields["source"], id)
	variable, isSet := os.LookupEnv(source)
	switch fromEnv := kind == "env" || fields["env"] != "" || len(fields) == 1 && isSet; {
	case id == "" || kind != "" && kind != "env" && kind != "file":
		return "", nil, errors.New("write id=NAME,src=FILE or id=NAME,env=VARIABLE")
	case fromEnv && !isSet:
		return "", nil, fmt.Errorf("the variable %s is not set", source)
	case fromEnv:
		return id, []byte(variable), nil
	}
	file, err := os.Open(source)
	if err != nil {
		return "", nil, err
	}
	defer file.Close()
	value, err = io.ReadAll(io.LimitReader(file, engine.MaxFileSecretBytes+1)) // the build refuses one that is over
	return id, value, err
}

// OpenAgent reads Docker's --ssh: ID, ID=SOCKET or ID=KEY[,KEY...]. The agent only lists keys and signs.
func OpenAgent(text string) (id string, answer client.SSHAgent, err error) {
	id, paths, _ := strings.Cut(text, "=")
	if paths = cmp.Or(paths, os.Getenv("SSH_AUTH_SOCK")); id == "" || paths == "" {
		return "", nil, errors.New("write default, which needs a running ssh-agent and SSH_AUTH_SOCK, or default=KEY_FILE")
	}
	if info, err := os.Stat(paths); err == nil && info.Mode()&os.ModeSocket != 0 {
		conn, err := net.Dial("unix", paths)
		if err != nil {
			return "", nil, fmt.Errorf("cannot reach the SSH agent: %w", err)
		}
		return id, signerOf(agent.NewClient(conn)), nil
	}
	keys := agent.NewKeyring()
	for path := range strings.SplitSeq(paths, ",") {
		if err := addKey(keys, path); err != nil {
			return "", nil, err
		}
	}
	return id, signerOf(keys), nil
}

func addKey(keys agent.Agent, path string) error {
	text, err := readText(path, strings.NewReader(""))
	if err != nil {
		return err
	}
	key, err := ssh.ParseRawPrivateKey([]byte(text))
	if err != nil {
		return fmt.Errorf("cannot use %s (%w): load it with ssh-add, and write --ssh default", path, err)
	}
	return keys.Add(agent.AddedKey{PrivateKey: key})
}

func signerOf(keys agent.Agent) client.SSHAgent {
	const failure, listKeys, sign = 5, 11, 13
	return func(request []byte) []byte {
		var reply bytes.Buffer
		if len(request) > 0 && (request[0] == listKeys || request[0] == sign) {
			framed := append(binary.BigEndian.AppendUint32(nil, uint32(len(request))), request...)
			_ = agent.ServeAgent(keys, struct { // it always ends with the request's end
				io.Reader
				io.Writer
			}{bytes.NewReader(framed), &reply})
		}
		if reply.Len() <= 4 {
			return []byte{failure}
		}
		return reply.Bytes()[4:]
	}
}
