package bench

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"entry/test/rig"
)

// cpuTime returns the time that the threads of a process have run.
func cpuTime(b *testing.B, pid int) (total time.Duration) {
	files, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	rig.Must(b, err)
	for _, file := range files {
		var nanoseconds int64
		text, _ := os.ReadFile(file)
		_, _ = fmt.Sscan(string(text), &nanoseconds)
		total += time.Duration(nanoseconds)
	}
	return total
}

// BenchmarkRelayNginx reports the init's CPU time as a share of that of an nginx which logs each request to it.
func BenchmarkRelayNginx(b *testing.B) {
	rig.NeedRoot(b)
	rig.Need(b, "nginx", "wrk", "nsenter", "ip")
	dir := rig.Dir(b)
	settings := rig.Write(b, dir+"/nginx.conf", `daemon off; master_process off; pid `+dir+`/pid; events {}
		http { access_log /dev/stdout; keepalive_requests 1000000; server { listen 127.0.0.1:80; return 200 ok; } }`, 0o644)
	pipelined := rig.Write(b, dir+"/pipelined.lua", `request = function() return string.rep(wrk.format(), 8) end`, 0o644)
	cmd := rig.Command(b, maskJob{secrets: 20}.env(), "sh", "-c", `ip link set lo up; exec "$@"`, "-", rig.Entry(b),
		"--redact", "all", "--grant", "S*", "nginx", "-e", "stderr", "-c", settings)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	p := rig.Spawn(b, cmd)
	defer func() { _, _ = p.Process.Signal(syscall.SIGTERM), p.Wait() }()
	go func() { _, _ = io.Copy(io.Discard, p.Out) }()
	rig.Eventually(b, "nginx", func() bool { return syscall.Access(dir+"/pid", syscall.F_OK) == nil })

	entry, nginx := p.Process.Pid, rig.ChildOf(b, p.Process.Pid)
	var rate float64
	for b.Loop() {
		report := rig.Run(b, rig.Command(b, nil, "nsenter", "--net", "--target", fmt.Sprint(entry),
			"wrk", "--threads", "1", "--duration", "2s", "--script", pipelined, "http://127.0.0.1/")).OK(b)
		_, figure, _ := strings.Cut(report, "Requests/sec:")
		_, _ = fmt.Sscan(figure, &rate)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(rate, "lines/s")
	b.ReportMetric(100*float64(cpuTime(b, entry))/float64(cpuTime(b, nginx)), "%-of-nginx")
}
