package kvmlab

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
)

// debianPackages names the package that holds each host tool.
var debianPackages = map[string]string{
	"mmdebstrap": "mmdebstrap",
	"mke2fs":     "e2fsprogs",
	"resize2fs":  "e2fsprogs",
	"cp":         "coreutils",
	qemuProgram:  "qemu-system-x86",
}

// runTool runs a host tool to its end, and reports the end of its output if it fails.
func runTool(cmd *exec.Cmd) error {
	out, err := cmd.CombinedOutput()
	if err != nil {
		return toolError(cmd, err, out)
	}
	return nil
}

func toolError(cmd *exec.Cmd, err error, output []byte) error {
	name := cmd.Args[0]
	if errors.Is(err, exec.ErrNotFound) {
		return fmt.Errorf("%s is not on PATH: on Debian or Ubuntu, run: sudo apt-get install %s", name, debianPackages[name])
	}
	return fmt.Errorf("%s: %w\n%s", name, err, lastLines(string(output)))
}

func lastLines(text string) string {
	const shown = 30
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-shown):], "\n")
}

// quote makes each word one literal word of a shell command.
func quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}
