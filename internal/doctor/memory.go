package doctor

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"entry/internal/procenv"
	"entry/internal/sys"
	"entry/internal/sys/proctree"
)

// mostMemory is how much of PID 1's stack, and of its heap, is searched.
const mostMemory = 16 << 20

// initMemory looks for what PID 1 keeps after it has cleared or hidden its variables.
func (e *exam) initMemory() {
	const path = "/proc/1/mem"
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	place := describe(1) + ", " + path
	if e.rules.IsOpen {
		isOwn := func(name string) bool { return slices.Contains(e.granted, name) || procenv.Get(e.env, name) != "" }
		if names := slices.DeleteFunc(slices.Clone(e.rules.Held), isOwn); len(names) > 0 {
			e.find(Memory, place, "", names...)
		}
		return
	}
	if program(1) == "entry" && len(e.rules.Policy.Known) > 0 {
		e.find(Memory, place, "it can be read, and holds every secret")
		return
	}
	var found []procenv.Var
	for line := range strings.Lines(string(proctree.Read(1, "maps"))) {
		var start, end int64
		_, err := fmt.Sscanf(line, "%x-%x", &start, &end)
		if err != nil || !strings.HasSuffix(line, "[stack]\n") && !strings.HasSuffix(line, "[heap]\n") {
			continue
		}
		memory := make([]byte, min(end-start, mostMemory))
		n, _ := unix.Pread(fd, memory, end-int64(len(memory)))
		for _, v := range procenv.Parse(memory[:max(n, 0)]) {
			if looksExported(v) {
				found = append(found, v)
			}
		}
	}
	if names := e.secretsIn(found, false); len(names) > 0 {
		e.find(Memory, place, "", names...)
	}
}

// looksExported tells a variable from other text in memory that has an = in it.
func looksExported(v procenv.Var) bool {
	isName := len(v.Name) >= 3 && len(v.Name) <= 100 && strings.Trim(v.Name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == ""
	return isName && len(v.Value) >= 4 && !strings.ContainsAny(v.Value[:1], `$%"'`)
}

// coreFiles looks where the kernel's default pattern puts a crashed process's memory.
func (e *exam) coreFiles() {
	workDir, _ := os.Getwd()
	initDir, _ := os.Readlink("/proc/1/cwd")
	for _, dir := range []string{workDir, initDir, "/", "/tmp"} {
		names, _ := sys.Names(unix.AT_FDCWD, dir)
		for _, name := range names {
			path := strings.TrimSuffix(dir, "/") + "/" + name
			if (name == "core" || strings.HasPrefix(name, "core.")) && isCore(head(path, 18)) && e.isNew(path) {
				e.find(CoreFile, path, "")
			}
		}
	}
	var limit unix.Rlimit
	pattern := head("/proc/sys/kernel/core_pattern", 1)
	goesToFiles := pattern != "" && pattern != "|" && pattern != "@" // and not to a program or a socket
	err := unix.Getrlimit(unix.RLIMIT_CORE, &limit)
	if err == nil && limit.Max > 0 && goesToFiles {
		e.note("core dumps go to files, so a process could make a plain docker exec or health check " +
			"of its user dump its variables; run the container with --ulimit core=0")
	}
}

// isCore knows the header of a little-endian ELF file of type ET_CORE.
func isCore(header string) bool {
	return strings.HasPrefix(header, "\x7fELF") && strings.HasSuffix(header, "\x04\x00")
}
