package control

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// An init has one name and two addresses. The abstract one cannot be removed or
// replaced, and serves `docker exec`. A confined child may not connect to it, and
// uses a path in the first of these folders that the init could write to.
var socketDirs = [...]string{"/dev/shm", "/run", "/tmp"}

// namePrefix and a pid make an init's name. The containers of a pod share the
// addresses, but not the root file system.
func namePrefix() string {
	var root, pids unix.Stat_t
	_, _ = unix.Stat("/", &root), unix.Stat("/proc/self/ns/pid", &pids) // what fails is 0 for all
	return "entry-" + strconv.FormatUint(root.Dev, 36) + "-" + strconv.FormatUint(pids.Ino, 36) + "-"
}

func abstractAddress(name string) string { return "@" + name }

func pathAddress(dir, name string) string { return dir + "/." + name }

// TicketFile returns the file that holds the ticket for a shared socket. A child
// from which it is hidden cannot use the socket.
func TicketFile(socket string) string { return socket + ".ticket" }
