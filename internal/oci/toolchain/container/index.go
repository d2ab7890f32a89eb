package container

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// settleIndex lets git take a masked file of a fresh checkout as unchanged.
//
// git does not trust the size and time of a file that was written in the same second as the index. It reads that
// file, fails on the mask, and reports a change. Its own cure is to write the index again later, but git must not
// run out here on a repository that the container can configure. So this only dates the index a second later,
// once that second has come, and if git would overlook no edit by it. Where that fails, git reports the change.
func settleIndex(repository, masked string) {
	how := unix.OpenHow{Flags: unix.O_RDONLY | unix.O_NONBLOCK | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	fd, err := unix.Openat2(unix.AT_FDCWD, repository+"/.git/index", &how)
	if err != nil {
		return
	}
	index := os.NewFile(uintptr(fd), "index")
	defer index.Close()
	info, err := index.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return
	}
	second := info.ModTime().Unix()
	file, err := os.Lstat(masked)
	if err != nil || file.ModTime().Unix() != second || second > time.Now().Unix() {
		return
	}
	const clockLag = 20 * time.Millisecond // files are dated by a clock that moves in ticks
	time.Sleep(time.Until(time.Unix(second+1, 0).Add(clockLag)))
	content, err := io.ReadAll(index)
	if err == nil && !mayHideEdit(repository, content, second) {
		later := unix.Timeval{Sec: second + 1}
		_ = unix.Futimes(fd, []unix.Timeval{later, later})
	}
}

// An indexEntry is the fixed part of a file's record in git's index, versions 2 and 3, with SHA-1.
type indexEntry struct {
	_                  [2]uint32 // ctime
	Second, Nanosecond uint32    // mtime
	_                  [5]uint32 // device, inode, mode, user and group
	Size               uint32
	_                  [20]byte // the object's name
	Flags              uint16
}

// mayHideEdit reports whether a file that the index dates in this second was edited within it, and kept its size.
// Of an index that it cannot read in full, it assumes so.
func mayHideEdit(repository string, index []byte, second int64) bool {
	const headerSize, hasMoreFlags, nameLength = 12, 0x4000, 0xfff
	isKnown := bytes.HasPrefix(index, []byte("DIRC\x00\x00\x00\x02")) ||
		bytes.HasPrefix(index, []byte("DIRC\x00\x00\x00\x03"))
	if !isKnown || len(index) < headerSize {
		return true
	}
	rest := index[headerSize:]
	for range binary.BigEndian.Uint32(index[8:]) {
		var entry indexEntry
		start, err := binary.Decode(rest, binary.BigEndian, &entry)
		if entry.Flags&hasMoreFlags != 0 {
			start += 2
		}
		end := start + int(entry.Flags&nameLength)
		next := (end + 8) &^ 7 // one to eight NULs pad the record
		if err != nil || end == start || next > len(rest) || rest[end] != 0 {
			return true
		}
		if int64(entry.Second) == second && entry.missesEdit(filepath.Join(repository, string(rest[start:end]))) {
			return true
		}
		rest = rest[next:]
	}
	return bytes.HasPrefix(rest, []byte("link")) // a split index has more records in another file
}

// missesEdit reports whether a file was edited, though its size and its time in seconds are still the entry's.
func (e indexEntry) missesEdit(file string) bool {
	info, err := os.Lstat(file)
	if err != nil || info.IsDir() {
		return false
	}
	modified := info.ModTime()
	isAlike := uint32(info.Size()) == e.Size && modified.Unix() == int64(e.Second)
	return isAlike && modified.Nanosecond() != int(e.Nanosecond)
}
