package guest

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
)

func (a *agent) wantEvents(id guestapi.WatcherID, want ...string) {
	a.t.Helper()
	var got []string
	for _, event := range must(a.PollWatcher(a.t.Context(), id))(a.t) {
		got = append(got, string(event.Type)+" "+event.Name)
	}
	if !slices.Equal(got, want) {
		a.t.Fatalf("got %q, want %q", got, want)
	}
}

func TestAWatcherFollowsUploadsAndMovedFolders(t *testing.T) {
	a, ctx := newAgent(t), t.Context()
	must(a.MakeDir(ctx, at("w/a/b")))(t)
	check(t, a.AddWatcher(ctx, "id", at("w"), guestapi.WatchOptions{Recursive: true}))
	a.write("w/a/b/f", 0, "new")
	a.wantEvents("id", "create a/b/f", "attributes a/b/f", "write a/b/f")
	check(t, a.Move(ctx, at("w/a"), "w/c"))
	a.wantEvents("id", "rename a", "create c")
	a.write("w/c/b/f", 0, "again")
	a.wantEvents("id", "write c/b/f")
	check(t, a.Move(ctx, at("w/c"), "outside"))
	a.wantEvents("id", "rename c")
	a.write("outside/b/f", 0, "unseen")
	a.wantEvents("id")
	check(t, a.RemoveWatcher(ctx, "id"))
	_, err := a.PollWatcher(ctx, "id")
	wantCode(t, err, engine.CodeNotFound)
}

func TestAStreamMissesNothingInNewFolders(t *testing.T) {
	a := newAgent(t)
	events := must(a.Watch(t.Context(), at("."), guestapi.WatchOptions{Recursive: true, Details: true}))(t)
	defer events.Close()
	check(t, os.MkdirAll(a.workdir+"/a/b/c", 0o755))
	check(t, os.WriteFile(a.workdir+"/a/b/c/f", []byte("four"), 0o644))
	for {
		if event := must(events.Next())(t); event.FileEvent == (engine.FileEvent{Type: engine.FileWritten, Name: "a/b/c/f"}) {
			if event.Details == nil || event.Details.Size != 4 {
				t.Fatalf("got %+v", event.Details)
			}
			return
		}
	}
}

func TestAWatcherReportsItsOverflowBehindItsEvents(t *testing.T) {
	a, ctx := newAgent(t), t.Context()
	a.write("0", 0, "")
	a.write("1", 0, "")
	check(t, a.AddWatcher(ctx, "id", at("."), guestapi.WatchOptions{}))
	for i := range guestapi.MaxPendingEvents + 1 {
		check(t, os.Chmod(fmt.Sprint(a.workdir, "/", i%2), 0o600))
	}
	if events := must(a.PollWatcher(ctx, "id"))(t); len(events) == 0 {
		t.Fatal("the events before the overflow were dropped")
	}
	_, err := a.PollWatcher(ctx, "id")
	wantCode(t, err, engine.CodeFailedPrecondition)
	check(t, a.RemoveWatcher(ctx, "id"))
}

func TestWatchesAreBoundedAndNeedAFolder(t *testing.T) {
	a, ctx := newAgent(t), t.Context()
	add := func(id int, path string) error {
		return a.AddWatcher(ctx, guestapi.WatcherID(fmt.Sprint(id)), at(path), guestapi.WatchOptions{})
	}
	a.write("file", 0, "")
	wantCode(t, add(0, "file"), engine.CodeInvalidRequest)
	wantCode(t, add(0, "missing"), engine.CodeNotFound)
	for id := range guestapi.MaxWatches {
		check(t, add(id, "."))
	}
	wantCode(t, add(-1, "."), engine.CodeFailedPrecondition)
	for id := range guestapi.MaxWatches {
		check(t, a.RemoveWatcher(ctx, guestapi.WatcherID(fmt.Sprint(id))))
	}
	check(t, add(-1, "."))
	check(t, a.RemoveWatcher(ctx, "-1"))
}

func TestDetailsOfFilesFromHome(t *testing.T) {
	a, ctx := newAgent(t), t.Context()
	file := guestapi.FileTarget{Path: "~/work/d/f", FromHome: true}
	must(a.WriteFile(ctx, file, 0, strings.NewReader("0123456789")))(t)
	check(t, os.Symlink("d", a.workdir+"/link"))
	if got := must(a.Change(ctx, file, guestapi.FileChange{Mode: new(uint32(0))}))(t); got.Mode != 0 || got.Owner != "user" || got.ChangedAt.IsZero() {
		t.Fatalf("got %+v", got)
	}
	must(a.Change(ctx, file, guestapi.FileChange{Mode: new(uint32(0o600)), UID: new(uint32(a.uid))}))(t)
	info, content, err := a.ReadFrom(ctx, at("d/f"), 7)
	check(t, err)
	defer content.Close()
	if rest := string(must(io.ReadAll(content))(t)); rest != "789" || info.Size != 10 {
		t.Fatalf("got %q of %+v", rest, info)
	}
	var seen []string
	check(t, a.Walk(ctx, guestapi.FileTarget{Path: "work", FromHome: true}, 5, func(entry guestapi.FileDetails) error {
		seen = append(seen, entry.Name)
		if entry.Resolved != nil {
			seen = append(seen, "to "+entry.Resolved.Name)
		}
		return nil
	}))
	if !slices.Equal(seen, []string{"d", "f", "link", "to d"}) {
		t.Fatalf("walked %q", seen)
	}
}
