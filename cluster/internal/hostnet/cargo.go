package hostnet

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/BurntSushi/toml"

	"example.com/space/engine"
	"example.com/space/engine/lib/textfile"
)

type cargoSettings struct {
	Source map[string]struct {
		ReplaceWith string `toml:"replace-with"`
		Registry    string
	}
	Registries map[string]struct{ Index string }
}

func (s *Discovery) askCargo(ctx context.Context) ([]engine.Mirror, error) {
	if _, err := exec.LookPath("cargo"); err != nil {
		return nil, err
	}
	dir := cmp.Or(os.Getenv("CARGO_HOME"), filepath.Join(s.user.Dir, ".cargo"))
	var settings cargoSettings
	for _, name := range []string{"config.toml", "config"} {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err == nil {
			_, err = toml.Decode(textfile.DecodeAny(data), &settings)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	replacement := settings.Source["crates-io"].ReplaceWith
	// An index in git would need POST, which a mirror's rule does not allow.
	if index, sparse := strings.CutPrefix(cmp.Or(settings.Source[replacement].Registry, settings.Registries[replacement].Index), "sparse+"); sparse {
		return mirrorsAt(engine.MirrorCargo, index), nil
	}
	return s.cargoDefault(ctx)
}

// cargoDefault learns the index that is built into Cargo, which no command prints, from a proxy that refuses it.
func (s *Discovery) cargoDefault(ctx context.Context) ([]engine.Mirror, error) {
	asked := make(chan string, 1)
	listener, err := net.Listen("tcp", loopback+":0")
	if err != nil {
		return nil, err
	}
	proxy := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case asked <- "https://" + strings.TrimSuffix(r.Host, ":443"):
		default:
		}
		w.WriteHeader(http.StatusForbidden)
	})}
	go proxy.Serve(listener) //nolint:errcheck // it ends with Close
	defer proxy.Close()
	scratch, err := os.MkdirTemp("", "space-cargo")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	if err := os.Chown(scratch, s.user.UID, s.user.GID); err != nil {
		return nil, err
	}
	cmd := s.command(ctx, "cargo", "install", "no-such-crate-0")
	cmd.Env = append(cmd.Env, "CARGO_HOME="+scratch, "CARGO_HTTP_PROXY=http://"+listener.Addr().String(), "CARGO_NET_RETRY=0", "CARGO_NET_OFFLINE=false",
		"CARGO_REGISTRIES_CRATES_IO_PROTOCOL=sparse", "RUSTUP_AUTO_INSTALL=0", "no_proxy=", "NO_PROXY=")
	err = cmd.Run()
	select {
	case index := <-asked:
		return mirrorsAt(engine.MirrorFiles, index), nil
	default:
		return nil, err
	}
}
