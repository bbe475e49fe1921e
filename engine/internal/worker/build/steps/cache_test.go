package steps

import (
	"fmt"
	"os"
	"sync"
	"testing"
	"time"
)

// store makes an entry whose image holds its id.
func store(t *testing.T, c *cache, k key, id LayerID) {
	t.Helper()
	made := layer{id: id, path: c.scratchPath()}
	if err := os.WriteFile(made.path, []byte(id), 0o600); err != nil {
		t.Error(err)
	}
	c.put(k, made)
	if err := c.wait(); err != nil {
		t.Error(err)
	}
}

func expectWhole(t *testing.T, found layer) {
	t.Helper()
	if content, err := os.ReadFile(found.path); err != nil || string(content) != string(found.id) {
		t.Errorf("the layer %q holds %q: %v", found.id, content, err)
	}
}

func TestAnEntryIsReplacedTouchedAndOutlived(t *testing.T) {
	c := &cache{dir: t.TempDir(), scratch: t.TempDir()}
	store(t, c, "k", "first")
	store(t, c, "k", "second")
	longAgo := time.Unix(1, 0)
	if err := os.Chtimes(c.entry("k"), longAgo, longAgo); err != nil {
		t.Fatal(err)
	}
	found, _ := c.get("k")
	entries, err := Entries(c.dir)
	if err != nil || found.id != "second" || len(entries) != 1 || !entries[0].Used.After(longAgo) {
		t.Fatalf("got %+v and %+v: %v", found, entries, err)
	}
	if err := os.RemoveAll(entries[0].Path); err != nil {
		t.Fatal(err)
	}
	expectWhole(t, found)
	if _, hit := c.get("k"); hit {
		t.Error("an evicted entry is a hit")
	}
}

func TestBuildsAndEvictionShareOneKey(t *testing.T) {
	dir := t.TempDir()
	var builds sync.WaitGroup
	for i := range 4 {
		c := &cache{dir: dir, scratch: t.TempDir()}
		builds.Go(func() {
			for round := range 10 {
				store(t, c, "k", LayerID(fmt.Sprint(i, "-", round)))
				if found, hit := c.get("k"); hit {
					expectWhole(t, found)
				}
				if i == 0 {
					_ = os.RemoveAll(c.entry("k")) // it may lose to a store
				}
			}
		})
	}
	builds.Wait()
}
