package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"entry/test/rig"
)

// ociBench is a project folder, and a session that knows only the benchmark's own engine.
type ociBench struct {
	*testing.B
	work, home string
	engine     *rig.Engine
}

func newOCIBench(b *testing.B) ociBench {
	rig.Need(b, "runc", "ctr")
	rig.Build(b, "cmd/entry-oci")
	return ociBench{b, rig.Dir(b), rig.Dir(b), rig.Docker(b)}
}

func (o ociBench) command(argv ...string) *exec.Cmd {
	cmd := rig.Command(o.B, []string{"HOME=" + o.home, "DOCKER_HOST=" + o.engine.Host}, argv...)
	cmd.Dir = o.work
	return cmd
}

func (o ociBench) contender(name string, argv ...string) contender {
	return contender{name, func() { rig.Run(o.B, o.command(argv...)).OK(o.B) }}
}

func (o ociBench) script(script string, args ...string) string {
	return rig.Run(o.B, o.command(append([]string{"bash", "-ec", script, "bash"}, args...)...)).OK(o.B)
}

func (o ociBench) toolchain(flags ...string) contender {
	return o.contender("entry", append(append([]string{rig.Entry(o.B), "toolchain", "run"}, flags...), "--", "true")...)
}

func (o ociBench) docker() contender {
	return o.contender("docker", "docker", "run", "--rm", "--volume", o.work+":"+o.work, rig.BaseImage, "true")
}

// runc-plain has the spec of `runc spec`, with no seccomp profile. runc-same has the toolchain's own.
func BenchmarkToolchainOnRunc(b *testing.B) {
	o, image := newOCIBench(b), "docker-daemon:"+rig.BaseImage
	o.script(`"$1" toolchain bundle "$2" ~/same -- true; mkdir ~/plain; cd ~/plain; runc spec; cp -a ../same/rootfs .
		sed -i 's/"terminal": true/"terminal": false/; s/"sh"/"true"/' config.json`, rig.Entry(b), image)
	runc := func(bundle string) contender {
		return o.contender("runc-"+bundle, "runc", "run", "--bundle", o.home+"/"+bundle, filepath.Base(o.home))
	}
	race(b, o.toolchain(image), o.docker(), runc("plain"), runc("same"))
}

// ctr has no seccomp profile unless it is asked for one.
func BenchmarkToolchainOnContainerd(b *testing.B) {
	o := newOCIBench(b)
	o.script(`docker save "$2" | ctr --address "$1" images import -`, o.engine.Containerd, rig.BaseImage)
	ctr := func(name, flag string) contender {
		return o.contender(name, "ctr", "--address", o.engine.Containerd,
			"run", "--rm", flag, "--fifo-dir", o.home, rig.BaseImage, "bench", "true")
	}
	ours := o.toolchain("--address", o.engine.Containerd, "containerd:"+rig.BaseImage)
	race(b, ours, ctr("ctr", "--seccomp=false"), ctr("ctr-seccomp", "--seccomp"))
}

// The command reaches no host, so the proxy only starts.
func BenchmarkToolchainWithAProxyGrant(b *testing.B) {
	o := newOCIBench(b)
	rig.Build(b, "cmd/entry-proxy")
	keys := rig.Write(b, o.home+"/keys.env", "GH_TOKEN="+rig.Canary(), 0o600)
	race(b, o.toolchain("--secrets-file", keys, "--grant", "GH_TOKEN:proxy", "docker-daemon:"+rig.BaseImage), o.docker())
}

// first-ms is the run that reads every file. The others find them in the cache.
func BenchmarkToolchainWith100000Files(b *testing.B) {
	o, image := newOCIBench(b), "docker-daemon:"+rig.BaseImage
	rig.Write(b, o.work+"/.env", "API_TOKEN="+rig.Canary(), 0o644)
	code := strings.Repeat("module.exports.add = (first, second) => first + second;\n", 40)
	for n := range 100_000 {
		rig.Write(b, fmt.Sprintf("%s/package%d/lib%d/file%d.js", o.work, n/100, n/10%10, n), code, 0o644)
	}
	o.script("sync; sleep 2") // a file that is newer is read on each run
	start := time.Now()
	o.toolchain(image).run()
	first := time.Since(start)
	race(b, o.toolchain(image), o.docker())
	b.ReportMetric(float64(first.Milliseconds()), "first-ms")
	fresh := rig.Write(b, o.work+"/package999/lib9/prod.env", "API_TOKEN="+rig.Canary(), 0o644)
	if r := rig.Run(b, o.command(rig.Entry(b), "toolchain", "run", image, "--", "cat", fresh)); r.Code != 1 {
		b.Fatalf("a new file is not masked: %s", r.Output())
	}
}

// The image has one layer: 100 MB of this machine's /usr, ten times over, which is quicker to make.
func BenchmarkAuditOf1GB(b *testing.B) {
	for _, tool := range []string{"gzip", "zstd"} {
		b.Run(tool, func(b *testing.B) {
			rig.Need(b, tool, "openssl")
			o := newOCIBench(b)
			layer := o.script(`sum() { openssl sha256 -r | cut -c-64; }; tenfold() { for _ in {1..10}; do cat "$1"; done; }
				find /usr -xdev -type f -size -10M -printf '%s %p\n' |
					awk 'NR % 4 == 0 && (sum += $1) < 1e8 {sub(/^[0-9]+ /, ""); print}' |
					tar -cb1 --hard-dereference -T - 2>/dev/null | head -c -1024 >plain
				[ "$(stat -c %s plain)" -gt 95000000 ]
				"$1" -3 <plain >part; layer=$(tenfold part | sum); tenfold part >"$layer"
				printf '{"os":"linux","rootfs":{"diff_ids":["sha256:%s"]}}' "$(tenfold plain | sum)" >config
				printf '[{"Config":"config","Layers":["%s"]}]' "$layer" >manifest.json
				tar -cf image.tar manifest.json config "$layer"; rm plain; echo "$layer"`, tool)
			var peak int64
			audit := func() {
				cmd := o.command(rig.Entry(b), "image", "audit", "docker-archive:image.tar")
				if r := rig.Run(b, cmd); r.Code > 1 || strings.TrimSpace(r.Stdout) == "" {
					b.Fatal(r.Output())
				}
				peak = max(peak, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
			}
			race(b, contender{"entry", audit}, o.contender(tool, "sh", "-c", tool+" -d <"+layer+" >"+os.DevNull))
			b.ReportMetric(float64(peak)/1024, "peak-MB")
		})
	}
}
