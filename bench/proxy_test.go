package bench

import (
	"bufio"
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"entry/internal/testrig"
)

func freeAddress(b *testing.B) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testrig.Must(b, err)
	defer listener.Close()
	return listener.Addr().String()
}

// startNginx serves the http block config, which listens on address, until the benchmark ends.
func startNginx(b *testing.B, workers, address, config string) {
	dir := testrig.Dir(b)
	var temporary strings.Builder
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		fmt.Fprintf(&temporary, "%s_temp_path %s;", kind, dir)
	}
	file := testrig.Write(b, dir+"/nginx.conf", fmt.Sprintf(`daemon off; pid %s/pid; worker_processes %s; events {}
		http { access_log off; keepalive_requests 1000000000; %s %s }`, dir, workers, &temporary, config), 0o644)
	cmd := testrig.Command(b, nil, "nginx", "-e", "stderr", "-c", file)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // KILL would leave the workers
	testrig.Must(b, cmd.Start())
	b.Cleanup(func() { _ = cmd.Wait() })
	testrig.Eventually(b, "nginx", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
}

// endpoint is where wrk sends its requests, and with which key.
type endpoint struct{ url, key string }

func startEntryProxy(b *testing.B, upstream endpoint, certFile string) (e endpoint) {
	testrig.Build(b, "cmd/entry-proxy")
	cmd := testrig.Command(b, []string{"OPENAI_API_KEY=" + upstream.key, "OPENAI_BASE_URL=" + upstream.url, "SSL_CERT_FILE=" + certFile},
		testrig.Entry(b), "--grant", "OPENAI_API_KEY:proxy", "--", "sh", "-c", "echo $OPENAI_BASE_URL $OPENAI_API_KEY; exec sleep 3600")
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	output, err := cmd.StdoutPipe()
	testrig.Must(b, err)
	testrig.Must(b, cmd.Start())
	b.Cleanup(func() { _ = cmd.Wait() })
	_, err = fmt.Fscanln(bufio.NewReader(output), &e.url, &e.key)
	testrig.Must(b, err)
	return e
}

// load runs wrk for two seconds, and returns the requests a second and the median latency.
func (e endpoint) load(b *testing.B, connections int) (rate float64, latency time.Duration) {
	report := testrig.Run(b, testrig.Command(b, nil, "wrk", "--threads", "1", "--connections", fmt.Sprint(connections),
		"--duration", "2s", "--latency", "--header", "Authorization: Bearer "+e.key, e.url+"/models")).OK(b)
	if strings.Contains(report, "Non-2xx") || strings.Contains(report, "Socket errors") {
		b.Fatal(report)
	}
	words := strings.Fields(report)
	_, err := fmt.Sscan(words[slices.Index(words, "Requests/sec:")+1], &rate)
	testrig.Must(b, err)
	latency, err = time.ParseDuration(words[slices.Index(words, "50%")+1])
	testrig.Must(b, err)
	return rate, latency
}

// BenchmarkProxy sets entry-proxy beside an nginx that adds the same header and
// keeps its upstream connections alive. The upstream is another nginx, which
// gives 500 bytes to the right key. Rates are at 64 connections, latencies at 1.
func BenchmarkProxy(b *testing.B) {
	testrig.Need(b, "nginx", "wrk", "openssl")
	dir, key := testrig.Dir(b), testrig.Canary()
	certFile, keyFile := dir+"/cert.pem", dir+"/key.pem"
	testrig.Run(b, testrig.Command(b, nil, "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
		"-subj", "/CN=upstream", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", keyFile, "-out", certFile)).OK(b)
	// nginx as a proxy speaks HTTP/1.1 in each case.
	for _, kind := range []struct{ name, scheme, listen string }{{"https-h2", "https", "ssl http2"}, {"https", "https", "ssl"}, {"http", "http", ""}} {
		b.Run(kind.name, func(b *testing.B) {
			back, front := freeAddress(b), freeAddress(b)
			startNginx(b, "1", back, fmt.Sprintf(`server { listen %s %s; ssl_certificate %s; ssl_certificate_key %s;
				if ($http_authorization != "Bearer %s") { return 401; } return 200 %s; }`,
				back, kind.listen, certFile, keyFile, key, strings.Repeat("x", 500)))
			startNginx(b, "auto", front, fmt.Sprintf(`upstream api { server %s; keepalive 256; keepalive_requests 1000000000; }
				server { listen %s; location / { proxy_pass %s://api; proxy_http_version 1.1;
				proxy_set_header Connection ""; proxy_set_header Authorization "Bearer %s"; } }`, back, front, kind.scheme, key))
			direct := endpoint{kind.scheme + "://" + back + "/v1", key}
			proxies := map[string]endpoint{"entry": startEntryProxy(b, direct, certFile), "nginx": {"http://" + front + "/v1", "none"}}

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
