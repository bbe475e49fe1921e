//go:build e2e

package e2e

import (
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
)

var (
	suite *h.Suite
	// space is the engine that the tests share. One that stops or kills an engine takes suite.OwnEngine.
	space *h.Engine
)

func TestMain(m *testing.M) {
	flag.Parse()
	code, err := runSuite(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func runSuite(m *testing.M) (code int, err error) {
	if flag.Lookup("test.list").Value.String() != "" {
		return m.Run(), nil
	}
	if suite, err = h.Open(); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, suite.Close()) }()
	if os.Getenv("SPACE_E2E_SHARED") == "no" { // for tests that make a cluster of their own
		return m.Run(), nil
	}
	if space, err = suite.SharedEngine(); err != nil {
		return 0, err
	}
	return m.Run(), nil
}

// quick starts a parallel test that -short keeps.
func quick(t *testing.T) { t.Parallel() }

// long starts a parallel test that -short leaves out.
func long(t *testing.T) {
	h.Long(t)
	t.Parallel()
}

// unique is a name that no other test or repeat of this one has.
func unique(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:8]) }

func randomBytes(size int) string {
	data := make([]byte, size)
	rand.Read(data)
	return string(data)
}

// numbers is what `seq 1 last` prints.
func numbers(last int) string {
	var text strings.Builder
	for n := range last {
		fmt.Fprintln(&text, n+1)
	}
	return text.String()
}
