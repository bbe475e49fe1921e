package files

import (
	"io/fs"
	"syscall"
	"testing"

	"example.com/space/engine"
)

func TestClassifyGivesReasons(t *testing.T) {
	for errno, want := range map[syscall.Errno]engine.ErrorReason{
		syscall.ENOSPC: engine.ReasonGuestDiskFull, syscall.EDQUOT: engine.ReasonGuestDiskFull,
		syscall.ENOENT: engine.ReasonNoFile, syscall.ENOTDIR: engine.ReasonNoFile, syscall.EACCES: "",
	} {
		if got := engine.ReasonOf(Classify(&fs.PathError{Op: "write", Path: "/a", Err: errno})); got != want {
			t.Errorf("%v has the reason %q, want %q", errno, got, want)
		}
	}
}
