// Command init is the first process of the boot test: it mounts the template and runs /check.sh in it.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

func main() {
	modules, err := filepath.Glob("/*.ko")
	must(err)
	for _, module := range modules {
		image, err := os.ReadFile(module)
		must(err)
		must(unix.InitModule(image, ""))
	}
	mount("proc", "/proc", "proc", 0, "")
	release, err := os.ReadFile("/proc/sys/kernel/osrelease")
	must(err)
	mount("dev", "/dev", "devtmpfs", 0, "")
	mount("/dev/vda", "/new", "ext4", 0, "noinit_itable")
	mount("/dev/vdb", "/new/usr/lib/modules/"+string(release[:len(release)-1]), "ext4", unix.MS_RDONLY, "")
	mount("dev", "/new/dev", "devtmpfs", 0, "")
	mount("proc", "/new/proc", "proc", 0, "")
	mount("sys", "/new/sys", "sysfs", 0, "")
	script, err := os.ReadFile("/check.sh")
	must(err)
	check := exec.Command("/bin/bash", "-euxo", "pipefail", "-c", string(script))
	check.Dir, check.Env = "/", []string{"PATH=/usr/sbin:/usr/bin"}
	check.Stdout, check.Stderr = os.Stdout, os.Stdout
	check.SysProcAttr = &syscall.SysProcAttr{Chroot: "/new"}
	must(check.Run())
	fmt.Println("every check passed")
	must(unix.IoctlSetInt(1, unix.TCSBRK, 1)) // drains the console
	must(unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART))
}

func mount(source, target, kind string, flags uintptr, options string) {
	must(os.MkdirAll(target, 0o755))
	must(unix.Mount(source, target, kind, flags, options))
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
