package source

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

func tooLarge() error { return fmt.Errorf("larger than the %d MiB that a source may hold", Limit>>20) }

// readFile reads a file, or a pipe such as the shell's <(...).
func readFile(path string) (string, error) {
	fd, err := open(path, 0)
	if err != nil {
		return "", err
	}
	defer func() { _ = unix.Close(fd) }()
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return "", err
	}
	return readAll(fd, st.Size, Limit, nil)
}

// readRegular is readFile for a path that nobody named: it never waits, and
// reports anything but a regular file as not found.
func readRegular(path string, limit int) (text string, found bool, err error) {
	var st unix.Stat_t
	// Look first, because merely opening a device or a FIFO has effects.
	if err := unix.Stat(path, &st); err != nil || st.Mode&unix.S_IFMT != unix.S_IFREG {
		return "", false, err
	}
	fd, err := open(path, unix.O_NONBLOCK)
	if err != nil {
		return "", false, err
	}
	defer func() { _ = unix.Close(fd) }()
	text, err = readAll(fd, st.Size, limit, nil)
	return text, err == nil, err
}

// open avoids os.Open, which starts the runtime's network poller.
func open(path string, flags int) (int, error) {
	for {
		fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NOCTTY|flags, 0)
		if !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

// readAll reads to the end of the file, or to the end that findEnd reports in a chunk. With
// findEnd it also waits on a descriptor that was left non-blocking.
func readAll(fd int, size int64, limit int, findEnd func(chunk []byte) int) (string, error) {
	if size > int64(limit) {
		return "", tooLarge()
	}
	var text strings.Builder
	text.Grow(int(size))
	var chunk [8 << 10]byte
	for {
		n, err := unix.Read(fd, chunk[:])
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case errors.Is(err, unix.EAGAIN) && findEnd != nil:
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, -1)
			continue
		case err != nil:
			return "", err
		}
		done := n == 0
		if findEnd != nil {
			if end := findEnd(chunk[:n]); end >= 0 {
				n, done = end, true
			}
		}
		if text.Len()+n > limit {
			return "", tooLarge()
		}
		text.Grow(n) // doubles, where Write alone would grow by a quarter
		text.Write(chunk[:n])
		if done {
			return text.String(), nil
		}
	}
}

// listDir returns the names in a folder, sorted. It stops soon after it has
// seen most of them, and then reports that the list is not complete.
func listDir(path string, most int) (names []string, complete bool, err error) {
	fd, err := open(path, unix.O_DIRECTORY)
	if err != nil {
		return nil, false, err
	}
	defer func() { _ = unix.Close(fd) }()
	var chunk [4 << 10]byte
	for !complete && len(names) <= most {
		n, err := unix.ReadDirent(fd, chunk[:])
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return nil, false, err
		}
		_, _, names = unix.ParseDirent(chunk[:n], -1, names)
		complete = n == 0
	}
	slices.Sort(names)
	return names, complete, nil
}
