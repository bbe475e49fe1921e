package direct

import (
	"errors"
	"os"
	"testing"

	"example.com/space/cluster/internal/home"
)

func TestOnlyTheFolderThatRootMarkedIsOpened(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	const key = "the key"
	for name, spoil := range map[string]func(home.Home) error{
		"":                 func(home.Home) error { return nil },
		"another user's":   func(h home.Home) error { return os.Chown(h.EngineDir(), 1234, 1234) },
		"open to a group":  func(h home.Home) error { return os.Chmod(h.EngineDir(), 0o775) },
		"without a key":    func(h home.Home) error { return os.Remove(h.ServiceKeyFile()) },
		"with another key": func(h home.Home) error { return os.WriteFile(h.ServiceKeyFile(), []byte(key+"!"), 0o600) },
		"a link": func(h home.Home) error {
			return errors.Join(os.Rename(h.EngineDir(), h.Dir+"/moved"), os.Symlink("moved", h.EngineDir()))
		},
		"with a link to the key": func(h home.Home) error {
			return errors.Join(os.Rename(h.ServiceKeyFile(), h.Dir+"/moved"), os.Symlink("../moved", h.ServiceKeyFile()))
		},
	} {
		files := home.Home{Dir: t.TempDir()}
		if err := errors.Join(os.Mkdir(files.EngineDir(), 0o755), os.WriteFile(files.ServiceKeyFile(), []byte(key), 0o600),
			spoil(files)); err != nil {
			t.Fatal(err)
		}
		dir, err := openEngineDir(files, key)
		if (err == nil) != (name == "") {
			t.Errorf("a folder %q: %v", name, err)
		}
		_ = dir.Close()
	}
}
