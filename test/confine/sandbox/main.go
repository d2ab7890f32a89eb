// Command sandbox stands for another program's Landlock sandbox: sandbox DIR COMMAND...
// runs a command that can make and move files only below DIR.
package main

import (
	"log"
	"os"
	"os/exec"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

func main() {
	runtime.LockOSThread() // the domain is this thread's
	const rights = unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_REFER
	attr := unix.LandlockRulesetAttr{Handled_access_fs: rights}
	ruleset := call(unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0))

	dir, err := unix.Open(os.Args[1], unix.O_PATH|unix.O_CLOEXEC, 0)
	must(err)
	rule := unix.LandlockPathBeneathAttr{Allowed_access: rights, Parent_fd: int32(dir)}
	call(unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH,
		uintptr(unsafe.Pointer(&rule)), 0, 0, 0))
	must(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	call(unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0))

	path, err := exec.LookPath(os.Args[2])
	must(err)
	must(unix.Exec(path, os.Args[2:], os.Environ()))
}

func call(result, _ uintptr, errno unix.Errno) uintptr {
	if errno != 0 {
		log.Fatal(errno)
	}
	return result
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
