package store

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"example.com/space/engine"
)

// reversing stands in for the vault's key, whose package imports this one.
type reversing struct{}

func (reversing) Seal(plain []byte) []byte {
	sealed := slices.Clone(plain)
	slices.Reverse(sealed)
	return sealed
}

func (r reversing) Open(sealed []byte) ([]byte, error) { return r.Seal(sealed), nil }

func TestRacersShareOneSealedAuthority(t *testing.T) {
	const racers = 6
	s := open(t)
	keys := make([]string, racers)
	errs := race(racers, func(i int) error {
		egress, err := s.SetHostNetwork(t.Context(), reversing{}, engine.HostNetwork{HTTPProxy: "hunter2" + strings.Repeat("!", i)})
		keys[i] = egress.CAKey
		return err
	})
	equal(t, tally(errs)[""], racers)
	equal(t, len(slices.Compact(keys)), 1)
	revision, err := s.EgressRevision(t.Context())
	check(t, err)
	equal(t, revision, racers+1)

	var column string
	check(t, s.row(t.Context(), `SELECT sealed FROM egress`).Scan(&column))
	stored, err := base64.StdEncoding.DecodeString(column)
	check(t, err)
	equal(t, strings.Contains(string(stored), "hunter2") || strings.Contains(string(stored), "PRIVATE KEY"), false)
}
