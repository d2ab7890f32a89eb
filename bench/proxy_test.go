package bench

import (
	"bufio"
	"encoding/pem"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"entry/test/rig"
)

func freeAddress(b *testing.B) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(b, err)
	defer listener.Close()
	return listener.Addr().String()
}

// startNginx serves the http block config, which listens on address, until the benchmark ends.
func startNginx(b *testing.B, workers, address, config string) (pid int) {
	dir := rig.Dir(b)
	var temporary strings.Builder
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		fmt.Fprintf(&temporary, "%s_temp_path %s;", kind, dir)
	}
	file := rig.Write(
		b,
		dir+"/nginx.conf",
		fmt.Sprintf(`daemon off; pid %s/pid; worker_processes %s; events { worker_connections 4096; }
		http { access_log off; keepalive_requests 1000000000; %s %s }`, dir, workers, &temporary, config),
		0o644,
	)
	cmd := rig.Command(b, nil, "nginx", "-e", "stderr", "-c", file)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // KILL would leave the workers
	rig.Must(b, cmd.Start())
	b.Cleanup(func() { _ = cmd.Wait() })
	rig.Eventually(b, "nginx", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return cmd.Process.Pid
}

// endpoint is where wrk sends its requests, and with which key.
type endpoint struct{ url, key string }

func startEntryProxy(b *testing.B, upstream endpoint, certFile string) (e endpoint, pid int) {
	rig.Build(b, "cmd/entry-proxy")
	cmd := rig.Command(
		b,
		[]string{"OPENAI_API_KEY=" + upstream.key, "OPENAI_BASE_URL=" + upstream.url, "SSL_CERT_FILE=" + certFile},
		rig.Entry(
			b,
		),
		"--grant",
		"OPENAI_API_KEY:proxy",
		"--",
		"sh",
		"-c",
		"echo $OPENAI_BASE_URL $OPENAI_API_KEY; exec sleep 3600",
	)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	output, err := cmd.StdoutPipe()
	rig.Must(b, err)
	rig.Must(b, cmd.Start())
	b.Cleanup(func() { _ = cmd.Wait() })
	_, err = fmt.Fscanln(bufio.NewReader(output), &e.url, &e.key)
	rig.Must(b, err)
	return e, rig.ChildOf(b, cmd.Process.Pid) // the proxy starts before the command
}

// startNginxProxy is startEntryProxy's peer. pid is that of the first worker.
func startNginxProxy(b *testing.B, upstream endpoint, workers, directives string) (e endpoint, pid int) {
	u, err := url.Parse(upstream.url)
	rig.Must(b, err)
	front := freeAddress(b)
	master := startNginx(
		b,
		workers,
		front,
		fmt.Sprintf(`upstream api { server %s; keepalive 256; keepalive_requests 1000000000; }
		server { listen %s; location / { proxy_pass %s://api; proxy_http_version 1.1; %s
		proxy_set_header Connection ""; proxy_set_header Authorization "Bearer %s"; } }`, u.Host, front, u.Scheme, directives, upstream.key),
	)
	return endpoint{"http://" + front + u.Path, "none"}, rig.ChildOf(b, master)
}

// load runs wrk for two seconds, and returns the requests a second and the median latency.
func (e endpoint) load(b *testing.B, connections int) (rate float64, latency time.Duration) {
	report := rig.Run(b, rig.Command(b, nil, "wrk", "--threads", "1", "--connections", fmt.Sprint(connections),
		"--duration", "2s", "--latency", "--header", "Authorization: Bearer "+e.key, e.url+"/models")).OK(b)
	if strings.Contains(report, "Non-2xx") || strings.Contains(report, "Socket errors") {
		b.Fatal(report)
	}
	words := strings.Fields(report)
	_, err := fmt.Sscan(words[slices.Index(words, "Requests/sec:")+1], &rate)
	rig.Must(b, err)
	latency, err = time.ParseDuration(words[slices.Index(words, "50%")+1])
	rig.Must(b, err)
	return rate, latency
}

// BenchmarkProxy sets entry-proxy beside an nginx that adds the same header and
// keeps its upstream connections alive. The upstream is another nginx, which
// gives 500 bytes to the right key. Rates are at 64 connections, latencies at 1.
func BenchmarkProxy(b *testing.B) {
	rig.Need(b, "nginx", "wrk", "openssl")
	dir, key := rig.Dir(b), rig.Canary()
	certFile, keyFile := dir+"/cert.pem", dir+"/key.pem"
	rig.Run(b, rig.Command(b, nil, "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
		"-subj", "/CN=upstream", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", keyFile, "-out", certFile)).
		OK(b)
	// nginx as a proxy speaks HTTP/1.1 in each case.
	for _, kind := range []struct{ name, scheme, listen string }{{"https-h2", "https", "ssl http2"}, {"https", "https", "ssl"}, {"http", "http", ""}} {
		b.Run(kind.name, func(b *testing.B) {
			back := freeAddress(b)
			startNginx(b, "1", back, fmt.Sprintf(`server { listen %s %s; ssl_certificate %s; ssl_certificate_key %s;
				if ($http_authorization != "Bearer %s") { return 401; } return 200 %s; }`,
				back, kind.listen, certFile, keyFile, key, strings.Repeat("x", 500)))
			direct := endpoint{kind.scheme + "://" + back + "/v1", key}
			proxies := map[string]endpoint{}
			proxies["entry"], _ = startEntryProxy(b, direct, certFile)
			proxies["nginx"], _ = startNginxProxy(b, direct, "auto", "")

			rates, added := map[string][]float64{}, map[string][]time.Duration{}
			for b.Loop() {
				_, floor := direct.load(b, 1)
				for name, proxy := range proxies {
					rate, _ := proxy.load(b, 64)
					_, latency := proxy.load(b, 1)
					rates[name], added[name] = append(rates[name], rate), append(added[name], latency-floor)
				}
			}
			middle := func(name string) float64 { return slices.Sorted(slices.Values(rates[name]))[len(rates[name])/2] }
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(middle("entry")/middle("nginx"), "rate/nginx")
			for name := range proxies {
				b.ReportMetric(middle(name), name+"-req/s")
				b.ReportMetric(float64(median(added[name]).Microseconds()), name+"-added-us")
			}
		})
	}
}

// post sends a body, and returns the answer's, which stays open until the benchmark ends.
func (e endpoint) post(b *testing.B, body io.Reader) io.Reader {
	request, err := http.NewRequestWithContext(b.Context(), http.MethodPost, e.url+"/x", body)
	rig.Must(b, err)
	request.Header.Set("Authorization", "Bearer "+e.key)
	response, err := new(http.Transport).RoundTrip(request)
	rig.Must(b, err)
	b.Cleanup(func() { response.Body.Close() })
	if response.StatusCode != http.StatusOK {
		b.Fatal(response.Status)
	}
	return response.Body
}

// proxyPeaks reports the peak memory of each proxy, newly started, after a client's work with a TLS upstream.
func proxyPeaks(b *testing.B, upstream http.HandlerFunc, work func(*testing.B, endpoint)) {
	rig.Need(b, "nginx")
	for _, name := range []string{"entry-h2", "entry", "nginx"} {
		b.Run(name, func(b *testing.B) {
			server := httptest.NewUnstartedServer(upstream)
			server.EnableHTTP2 = name == "entry-h2"
			server.StartTLS()
			b.Cleanup(server.Close)
			cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
			direct, peak := endpoint{server.URL + "/v1", rig.Canary()}, 0
			for b.Loop() {
				var proxy endpoint
				var pid int
				if name == "nginx" {
					proxy, pid = startNginxProxy(
						b,
						direct,
						"1",
						"proxy_buffering off; proxy_request_buffering off; client_max_body_size 0;",
					)
				} else {
					proxy, pid = startEntryProxy(b, direct, rig.Write(b, rig.Dir(b)+"/ca.pem", string(cert), 0o644))
				}
				work(b, proxy)
				peak = max(peak, rig.StatusNumber(b, pid, "VmHWM"))
			}
			b.ReportMetric(float64(peak)/1024, "peak-MB")
		})
	}
}

// BenchmarkProxyStreams holds 1,000 event streams open, each after a prompt of 14 kB and 50 events.
func BenchmarkProxyStreams(b *testing.B) {
	const events = 50
	event := "data: " + strings.Repeat("token ", 30) + "\n\n"
	proxyPeaks(b, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		for range events {
			fmt.Fprint(w, event)
			w.(http.Flusher).Flush()
		}
		<-r.Context().Done()
	}, func(b *testing.B, proxy endpoint) {
		for range 1000 {
			_, err := io.CopyN(
				io.Discard,
				proxy.post(b, strings.NewReader(strings.Repeat("prompt ", 2000))),
				int64(events*len(event)),
			)
			rig.Must(b, err)
		}
	})
}

// BenchmarkProxyBody sends a body up, and then one as large down.
func BenchmarkProxyBody(b *testing.B) {
	noise := func(size int64) io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }
	for _, megabytes := range []int64{64, 1024} {
		b.Run(fmt.Sprint(megabytes, "MB"), func(b *testing.B) {
			proxyPeaks(b, func(w http.ResponseWriter, r *http.Request) {
				size, _ := io.Copy(io.Discard, r.Body)
				_, _ = io.Copy(w, noise(size))
			}, func(b *testing.B, proxy endpoint) {
				_, err := io.CopyN(io.Discard, proxy.post(b, noise(megabytes<<20)), megabytes<<20)
				rig.Must(b, err)
			})
		})
	}
}
