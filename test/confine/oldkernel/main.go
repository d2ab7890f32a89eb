// Command oldkernel runs a command as if Landlock had an older ABI, or with 0 none: oldkernel ABI COMMAND...
// It answers the version query, and refuses the rights that such a kernel would not know.
// It needs CAP_SYS_PTRACE to read a ruleset's attributes.
package main

import (
	"errors"
	"log"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// request and response are struct seccomp_notif and struct seccomp_notif_resp.
type request struct {
	id         uint64
	pid, _     uint32
	_, _       uint32
	_          uint64
	attr, size uint64
	flags      uint64
	_          [3]uint64
}

type response struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

func main() {
	abi, err := strconv.Atoi(os.Args[1])
	if err != nil || abi < 0 || abi > 5 {
		log.Fatal("the ABI is 0 to 5")
	}
	runtime.LockOSThread() // the filter is this thread's, and its children's
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_LANDLOCK_CREATE_RULESET, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
	// A real call is not interrupted by the Go runtime's signals, so this one should not be.
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
		unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV,
		uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})))
	if errno != 0 {
		log.Fatal(errno)
	}
	go serve(listener, abi)

	cmd := exec.Command(os.Args[2], os.Args[3:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		log.Fatal(err)
	}
	os.Exit(cmd.ProcessState.ExitCode())
}

func serve(listener uintptr, abi int) {
	for {
		var r request
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&r)))
		if errno == 0 {
			reply := answer(r, abi)
			_, _, _ = unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&reply)))
		}
	}
}

func answer(r request, abi int) response {
	if abi == 0 {
		return response{id: r.id, errno: -int32(unix.ENOSYS)}
	}
	if r.flags == unix.LANDLOCK_CREATE_RULESET_VERSION {
		return response{id: r.id, value: int64(abi)}
	}
	var attr [8]uint64 // file rights, network rights, scopes, and whatever comes later
	size := min(r.size, uint64(unsafe.Sizeof(attr)))
	if _, err := unix.ProcessVMReadv(int(r.pid), []unix.Iovec{{Base: (*byte)(unsafe.Pointer(&attr)), Len: size}},
		[]unix.RemoteIovec{{Base: uintptr(r.attr), Len: int(size)}}, 0); err != nil {
		log.Fatal(err)
	}
	fileRights := [...]int{1: 13, 2: 14, 3: 15, 4: 15, 5: 16}[abi]
	if attr != [8]uint64{attr[0] & (1<<fileRights - 1)} {
		return response{id: r.id, errno: -int32(unix.EINVAL)}
	}
	return response{id: r.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
}
