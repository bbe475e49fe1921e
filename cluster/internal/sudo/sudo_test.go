package sudo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"

	"example.com/space/cluster/internal/step"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == Subcommand {
		signal.Ignore(syscall.SIGTERM) // as root's process is out of the caller's reach
		fmt.Println("a greeting from PAM")
		if serve(context.Background(), os.Stdin, os.Stdout, work) != nil {
			os.Exit(1)
		}
		return
	}
	m.Run()
}

func work(ctx context.Context, request string, report step.Reporter) (string, error) {
	report.Start(request)
	switch request {
	case "fail":
		return "", errors.New("two\nlines")
	case "hang":
		<-ctx.Done()
		report.Note("cleaned up")
		return "", ctx.Err()
	}
	report.Detail("detail")
	report.Done("done")
	return os.Getenv("https_proxy") + os.Getenv("SPACE_API_TOKEN"), nil
}

type recorder func(string)

func (r recorder) Start(name string)  { r(name) }
func (r recorder) Detail(text string) { r(text) }
func (r recorder) Done(result string) { r(result) }
func (r recorder) Note(text string)   { r(text) }

func call(ctx context.Context, request string, report recorder) (string, error) {
	cmd := exec.CommandContext(ctx, "/proc/self/exe", Subcommand)
	cmd.Env = []string{} // as sudo leaves it
	return exchange[string, string](ctx, cmd, request, report)
}

func TestProgressSettingsAndResultCrossOver(t *testing.T) {
	t.Setenv("https_proxy", "http://proxy.test")
	t.Setenv("SPACE_API_TOKEN", "not a setting")
	var seen []string
	result, err := call(t.Context(), "step", func(text string) { seen = append(seen, text) })
	if err != nil || result != "http://proxy.test" || !slices.Equal(seen, []string{"step", "detail", "done"}) {
		t.Errorf("got %q after %q: %v", result, seen, err)
	}
}

func TestAFailureKeepsItsWords(t *testing.T) {
	if _, err := call(t.Context(), "fail", func(string) {}); err == nil || err.Error() != "two\nlines" {
		t.Errorf("got %v", err)
	}
}

func TestCancellingWaitsForTheWorkToCleanUp(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var last string
	_, err := call(ctx, "hang", func(text string) { last = text; cancel() })
	if !errors.Is(err, context.Canceled) || last != "cleaned up" {
		t.Errorf("got %v after %q", err, last)
	}
}

func TestARefusalIsPassedOn(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), "/bin/sh", "-c", "echo a password is required >&2; exit 1")
	if _, err := exchange[string, string](t.Context(), cmd, "", recorder(nil)); err == nil ||
		!strings.Contains(err.Error(), "a password is required") {
		t.Errorf("got %v", err)
	}
}
