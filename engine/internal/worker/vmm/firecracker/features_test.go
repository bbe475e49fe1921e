package firecracker

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
)

func TestOnlyReleasesAfterTheFlawGetABalloon(t *testing.T) {
	for version, want := range map[string]bool{"": false, "nightly": false, "1.9.9": false, "1.16.1": false, "1.16.2": true, "1.18.0": true} {
		if got := featuresOf(version).balloon; got != want {
			t.Errorf("%q gets a balloon: %t", version, got)
		}
	}
}

func TestNewFieldsFollowTheVersionAndAreDroppedOnceRefused(t *testing.T) {
	for name, test := range map[string]struct {
		version string
		refuses bool
		want    []string
	}{
		"too old":           {"1.16.2", true, []string{"drive", "Diff", "drive", "Diff"}},
		"a release":         {"1.18.0", false, []string{"drive+", "Diff+", "drive+", "Diff+"}},
		"development build": {"1.17.0", true, []string{"drive+", "drive", "Diff+", "Full", "drive", "Diff"}},
	} {
		t.Run(name, func(t *testing.T) {
			received := make(chan string, 10)
			api := serve(t, func(w http.ResponseWriter, r *http.Request) {
				data, _ := io.ReadAll(r.Body)
				has := func(word string) bool { return strings.Contains(string(data), word) }
				kinds := []string{"drive", "Diff", "Full"}
				kind, status := kinds[slices.IndexFunc(kinds, has)], http.StatusNoContent
				if has(`"discard":true`) || has(`"sync_snapshot_files":false`) {
					if kind += "+"; test.refuses {
						status = http.StatusBadRequest
					}
				}
				received <- kind
				w.WriteHeader(status)
			})
			api.features = featuresOf(test.version)
			disk, snapshot := limitedDrive(diskFile, false), snapshotCreate{Type: diffSnapshot}
			err := api.send(t.Context(), disk, snapshot, disk, snapshot)
			var got []string
			for len(received) > 0 {
				got = append(got, <-received)
			}
			if err != nil || !slices.Equal(got, test.want) {
				t.Errorf("sent %q, want %q: %v", got, test.want, err)
			}
		})
	}
}
