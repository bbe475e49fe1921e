package account

import (
	"bytes"
	"slices"
	"sync"
)

// maxRememberedBytes bounds the memory that recent keeps.
const maxRememberedBytes = 64 << 10

// recentLookup is the last successful Lookup, with the content of the files that it came from. Comparing them costs
// an emulated guest a millisecond less than parsing them.
type recentLookup struct {
	mu      sync.Mutex
	spec    string
	files   files
	account Account
	valid   bool
}

var recent recentLookup

func (r *recentLookup) find(spec string, now files) (Account, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.valid || r.spec != spec || !bytes.Equal(r.files.passwd, now.passwd) || !bytes.Equal(r.files.group, now.group) {
		return Account{}, false
	}
	found := r.account
	found.Groups = slices.Clone(found.Groups)
	return found, true
}

func (r *recentLookup) remember(spec string, from files, account Account) {
	if len(from.passwd)+len(from.group) > maxRememberedBytes {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	account.Groups = slices.Clone(account.Groups)
	r.spec, r.files, r.account, r.valid = spec, from, account, true
}
