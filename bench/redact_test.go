package bench

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"

	"entry/internal/policy/secret"
	"entry/internal/redact"
	"entry/test/rig"
)

// maskJob is a text, and the secrets to mask in it.
type maskJob struct {
	name      string
	secrets   int
	megabytes int  // fewer where ripgrep would take minutes
	short     bool // two of the secrets are passwords of 6 and 8 bytes
	nearMiss  bool // the text is nothing but secrets with one byte wrong
}

var maskJobs = []maskJob{
	{name: "20", secrets: 20, megabytes: 256},
	{name: "200", secrets: 200, megabytes: 256},
	{name: "20-with-short", secrets: 20, megabytes: 256, short: true},
	{name: "2000", secrets: 2000, megabytes: 64},
	{name: "200-near-misses", secrets: 200, megabytes: 32, nearMiss: true},
	{name: "2000-near-misses", secrets: 2000, megabytes: 16, nearMiss: true},
}

func randomWord(r *rand.Rand, alphabet string, n int) string {
	word := make([]byte, n)
	for i := range word {
		word[i] = alphabet[r.IntN(len(alphabet))]
	}
	return string(word)
}

const hexDigits, alphanumerics = "0123456789abcdef", "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

// values returns secrets of the usual shapes, 16 to 100 bytes long.
func (j maskJob) values() []string {
	r := rand.New(rand.NewPCG(1, 1))
	values := make([]string, j.secrets)
	for i := range values {
		values[i] = []string{
			"key-live-v3-" + randomWord(r, alphanumerics, 88),
			randomWord(r, hexDigits, 32),
			"tok_" + randomWord(r, alphanumerics, 36),
			randomWord(r, alphanumerics+"/+", 40),
			"postgres://app:" + randomWord(r, alphanumerics, 20) + "@db.internal:5432/app",
			randomWord(r, alphanumerics+"!@#%", 16),
		}[i%6]
	}
	if j.short {
		values[0], values[1] = randomWord(r, alphanumerics, 6), randomWord(r, alphanumerics, 8)
	}
	return values
}

// text returns size bytes of JSON, access and application logs. One line in 1,000 holds a secret.
func (j maskJob) text(size int) []byte {
	r, values := rand.New(rand.NewPCG(2, 2)), j.values()
	words := strings.Fields("user order session cache query token request invoice worker upload retry " +
		"database connection postgres")
	word := func() string { return words[r.IntN(len(words))] }
	text := make([]byte, 0, size+1024)
	for line := 0; len(text) < size; line++ {
		clock := fmt.Sprintf("2026-03-04T%02d:%02d:%02d.%03dZ", line/3600000%24, line/60000%60, line/1000%60, line%1000)
		switch kind := r.IntN(10); {
		case line%1000 == 0:
			text = fmt.Appendf(text, "%s ERROR login failed with %s\n", clock, values[r.IntN(len(values))])
		case j.nearMiss:
			value := values[r.IntN(len(values))]
			wrong := len(value) - 1 - r.IntN(4)
			text = append(append(append(append(text, value[:wrong]...), '^'), value[wrong+1:]...), '\n')
		case kind < 4:
			text = fmt.Appendf(text, `{"time":%q,"level":"info","msg":"%s %s done","trace_id":%q,"ms":%d}`+"\n",
				clock, word(), word(), randomWord(r, hexDigits, 32), r.IntN(900))
		case kind < 7:
			text = fmt.Appendf(text,
				`10.0.%d.%d - - [%s] "GET /api/v1/%s/%d HTTP/1.1" 200 %d "-" "Mozilla/5.0 (X11; Linux x86_64)"`+"\n",
				r.IntN(256), r.IntN(256), clock, word(), r.IntN(1e6), r.IntN(1e5))
		case kind < 9:
			text = fmt.Appendf(text, "    at %s.%s (/srv/app/src/%s.js:%d:%d)\n", word(), word(), word(), r.IntN(500),
				r.IntN(80))
		default:
			text = fmt.Appendf(text, "%s DEBUG %s cursor=%s\n", clock, word(),
				base64.StdEncoding.EncodeToString([]byte(randomWord(r, alphanumerics, 45))))
		}
	}
	return text
}

func (j maskJob) named() (secrets []secret.Named) {
	for i, value := range j.values() {
		secrets = append(secrets, secret.Named{Name: fmt.Sprintf("S%d_TOKEN", i), Value: secret.New(value)})
	}
	return secrets
}

func (j maskJob) env() (env []string) {
	for _, s := range j.named() {
		env = append(env, s.Name+"="+s.Value.Reveal())
	}
	return env
}

// maskers returns the two command lines that mask stdin to stdout.
func maskers(b *testing.B) map[string][]string {
	return map[string][]string{
		"command": {rig.Entry(b), "redact"},
		"relay":   {rig.Entry(b), "--ungranted", "withhold", "--redact", "all", "--grant", "S0_TOKEN", "--", "cat"},
	}
}

// throughPipe returns a run of argv that reads file and writes to a pipe, which we empty.
func throughPipe(b *testing.B, env []string, file string, masks bool, argv ...string) func() {
	buffer := make([]byte, 1<<20)
	return func() {
		input, err := os.Open(file)
		rig.Must(b, err)
		defer input.Close()
		cmd := rig.Command(b, env, argv...)
		cmd.Stdin = input
		output, err := cmd.StdoutPipe()
		rig.Must(b, err)
		rig.Must(b, cmd.Start())
		_, err = io.ReadFull(output, buffer[:100]) // the first line holds a secret
		if bytes.Contains(buffer[:100], []byte("[redacted")) != masks {
			b.Fatalf("%v wrote %q, %v", argv, buffer[:100], err)
		}
		for err == nil {
			_, err = output.Read(buffer)
		}
		rig.Must(b, cmd.Wait())
	}
}

// BenchmarkRedact times a log from a file to a pipe. Under the init a cat writes to the
// relay, so a second cat in the relay's place is shown too.
func BenchmarkRedact(b *testing.B) {
	rig.Need(b, "rg")
	for _, job := range maskJobs {
		b.Run(job.name, func(b *testing.B) {
			dir := rig.Dir(b)
			file := rig.Write(b, dir+"/log", string(job.text(job.megabytes<<20)), 0o644)
			patterns := rig.Write(b, dir+"/patterns", strings.Join(job.values(), "\n"), 0o644)
			cat := contender{"cat", throughPipe(b, nil, file, false, "cat")}
			rg := contender{"rg", throughPipe(b, nil, file, true, "rg", "--passthru", "-F", "-f", patterns, "-r", "[redacted]")}
			b.Run("command", func(b *testing.B) {
				race(b, contender{"entry", throughPipe(b, job.env(), file, true, maskers(b)["command"]...)}, cat, rg)
			})
			b.Run("relay", func(b *testing.B) {
				race(b, contender{"entry", throughPipe(b, job.env(), file, true, maskers(b)["relay"]...)},
					cat, contender{"cat|cat", throughPipe(b, nil, file, false, "sh", "-c", "cat | cat")}, rg)
			})
		})
	}
}

// BenchmarkRedactGrowth shows that time is linear on the worst text: the ratio is at most 4.
func BenchmarkRedactGrowth(b *testing.B) {
	job := maskJob{secrets: 2000, nearMiss: true}
	text := string(job.text(128 << 20))
	size := func(megabytes int) contender {
		file := rig.Write(b, rig.Dir(b)+"/log", text[:megabytes<<20], 0o644)
		return contender{fmt.Sprint(megabytes, "MB"), throughPipe(b, job.env(), file, true, maskers(b)["command"]...)}
	}
	race(b, size(128), size(32))
}

// BenchmarkRedactMemory reports the peak memory after 16 MB and after 1 GB of a single line.
func BenchmarkRedactMemory(b *testing.B) {
	job := maskJob{secrets: 200}
	piece := bytes.ReplaceAll(job.text(1 << 20)[:1<<20], []byte("\n"), []byte(" "))
	for name, argv := range maskers(b) {
		b.Run(name, func(b *testing.B) {
			peaks := map[string]int{}
			for b.Loop() {
				cmd := rig.Command(b, job.env(), argv...)
				input, err := cmd.StdinPipe()
				rig.Must(b, err)
				rig.Must(b, cmd.Start())
				for written := 1; written <= 1024; written++ {
					_, err := input.Write(piece)
					rig.Must(b, err)
					if written == 16 || written == 1024 {
						peaks[fmt.Sprintf("peak-kB-at-%dMB", written)] = rig.StatusNumber(b, cmd.Process.Pid, "VmHWM")
					}
				}
				input.Close()
				rig.Must(b, cmd.Wait())
			}
			b.ReportMetric(0, "ns/op")
			for unit, peak := range peaks {
				b.ReportMetric(float64(peak), unit)
			}
		})
	}
}

// echoLine starts cmd, and returns a run that sends it one line and waits for it to come back.
func echoLine(b *testing.B, cmd *exec.Cmd) func() {
	input, err := cmd.StdinPipe()
	rig.Must(b, err)
	output, err := cmd.StdoutPipe()
	rig.Must(b, err)
	rig.Must(b, cmd.Start())
	b.Cleanup(func() { input.Close(); _ = cmd.Wait() })
	line := []byte("2026-03-04T05:06:07Z INFO request done in 12 ms\n")
	return func() {
		_, err := input.Write(line)
		rig.Must(b, err)
		_, err = io.ReadFull(output, line)
		rig.Must(b, err)
	}
}

// BenchmarkRelayLine times one short line through cat, with and without the relay.
func BenchmarkRelayLine(b *testing.B) {
	relayed := rig.Command(b, maskJob{secrets: 20}.env(), maskers(b)["relay"]...)
	race(b, contender{"entry", echoLine(b, relayed)}, contender{"cat", echoLine(b, rig.Command(b, nil, "cat"))})
}

// BenchmarkRedactEngine leaves the kernel out, for profiles.
func BenchmarkRedactEngine(b *testing.B) {
	for _, job := range maskJobs {
		b.Run(job.name, func(b *testing.B) {
			text, m := job.text(16<<20), redact.NewMatcher(job.named())
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				_ = redact.Copy(io.Discard, bytes.NewReader(text), m)
			}
		})
	}
}

func BenchmarkRedactTables(b *testing.B) {
	for _, count := range []int{1, 20, 200, 2000, 100_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			secrets := maskJob{secrets: count}.named()
			b.ReportAllocs()
			for b.Loop() {
				redact.NewMatcher(secrets)
			}
		})
	}
}
