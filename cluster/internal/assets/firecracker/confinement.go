package firecracker

import (
	"context"
	"debug/elf"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"

	"example.com/space/cluster/internal/step"
)

// canBeConfined reports whether a Firecracker is linked statically, which its jail requires, and has a seccomp filter.
// A distribution's build may be neither: only release builds for musl have the filter.
func canBeConfined(ctx context.Context, path string) bool {
	program, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer program.Close()
	return !slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) && installsFilter(ctx, path)
}

// installsFilter starts Firecracker with no VM. The thread that serves its API has its filter before it answers.
func installsFilter(ctx context.Context, path string) bool {
	dir, err := os.MkdirTemp("", "firecracker")
	if err != nil {
		return false
	}
	defer os.RemoveAll(dir)
	ctx, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	socket := filepath.Join(dir, "api")
	cmd := exec.CommandContext(ctx, path, "--api-sock", socket)
	if cmd.Start() != nil {
		return false
	}
	ended := make(chan error)
	go func() { err := cmd.Wait(); cancel(); ended <- err }()
	defer func() { cancel(); <-ended }()
	return step.Poll(ctx, 5*time.Millisecond, func() (bool, error) { return answers(socket), nil }) == nil &&
		mostFilters(cmd.Process.Pid) > mostFilters(os.Getpid())
}

func answers(socket string) bool {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return false
	}
	defer conn.Close()
	_, _ = fmt.Fprint(conn, "GET /version HTTP/1.1\r\n\r\n") // if this fails, so does the read
	_, err = conn.Read(make([]byte, 1))
	return err == nil
}

// mostFilters returns the largest number of seccomp filters that a thread of the process has.
func mostFilters(pid int) (most int) {
	line := regexp.MustCompile(`(?m)^Seccomp_filters:\s+(\d+)`)
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid)) // the pattern is well formed
	for _, thread := range threads {
		status, _ := os.ReadFile(thread) // it may have ended
		if match := line.FindSubmatch(status); match != nil {
			count, _ := strconv.Atoi(string(match[1]))
			most = max(most, count)
		}
	}
	return most
}
