package client

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
)

func TestFileCallsReachTheAgentAsGiven(t *testing.T) {
	const path = "dpt_a b&user=root#?+%2F/é"
	r := newRig(t)
	files, data := r.client.Files(r.sandbox).As("ann"), randomBytes(1<<20)
	if info := must(files.Write(r.ctx, path, bytes.NewReader(data), 0o750|fs.ModeSetuid))(t); info.Size != 1<<20 {
		t.Errorf("wrote %+v", info)
	}
	for _, contents := range []io.ReadCloser{must(files.Open(r.ctx, path))(t), must(files.OpenArchive(r.ctx, path))(t)} {
		if got := must(io.ReadAll(contents))(t); !bytes.Equal(got, data) {
			t.Errorf("read %d bytes that differ", len(got))
		}
		check(t, contents.Close())
	}
	must(files.Stat(r.ctx, path, true))(t)
	must(files.MakeDir(r.ctx, path))(t)
	check(t, files.Move(r.ctx, path, "to&there"))
	check(t, files.Remove(r.ctx, path, true))
	check(t, files.WriteArchive(r.ctx, path, strings.NewReader("")))
	r.Do(func(s *state) {
		var got []string
		for _, call := range s.FileCalls {
			if call.File != (guestapi.FileTarget{Path: path, User: "ann"}) {
				t.Errorf("%s went to %+v", call.Op, call.File)
			}
			got = append(got, fmt.Sprintf("%s %o %t %t%s", call.Op, call.Mode, call.Follow, call.Recursive, call.To))
		}
		want := []string{
			"write_file 4750 false false", "read_file 0 false false", "read_archive 0 false false", "stat 0 true false",
			"make_dir 0 false false", "move 0 false falseto&there", "remove 0 false true", "write_archive 0 false false",
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q", got)
		}
	})
}

func TestListReadsEveryPageAndRenewsItsSession(t *testing.T) {
	const count = 2*engine.MaxPageSize + 1
	r := newRig(t)
	r.Do(func(s *state) {
		for i := range count {
			s.Files[fmt.Sprintf("%05d", i)] = nil
		}
	})
	files := r.client.Files(r.sandbox)
	r.expired.Store(1)
	if _, err := files.Stat(r.ctx, "00000", false); engine.CodeOf(err) != engine.CodeUnauthorized {
		t.Errorf("an expired token gave %v", err)
	}
	if entries := must(files.List(r.ctx, "."))(t); len(entries) != count || entries[count-1].Name != "02000" || r.mints.Load() != 2 {
		t.Errorf("got %d entries with %d sessions", len(entries), r.mints.Load())
	}
}

func TestFailedTransfersAreErrors(t *testing.T) {
	r := newRig(t)
	files, broken := r.client.Files(r.sandbox), errors.New("the source broke")
	_, err := files.Write(r.ctx, "half", io.MultiReader(strings.NewReader("half"), iotest.ErrReader(broken)), 0)
	if !errors.Is(err, broken) || errors.Is(err, ErrUnreachable) {
		t.Errorf("a broken source gave %v", err)
	}
	_, err = files.Open(r.ctx, "half")
	if failure, ok := errors.AsType[*engine.Error](err); !ok || failure.Code != engine.CodeNotFound || failure.RequestID == "" {
		t.Errorf("a missing file gave %#v", err)
	}
	r.Do(func(s *state) { s.Files["cut"], s.CutDownloads = []byte("whole"), true })
	contents := must(files.Open(r.ctx, "cut"))(t)
	defer contents.Close()
	if got, err := io.ReadAll(contents); err == nil {
		t.Errorf("a cut download passed for whole: %q", got)
	}
}
