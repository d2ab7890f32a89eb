package bench

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"entry/test/mock"
	"entry/test/rig"
)

// raceDirect times a script that uses KEY with a host: through entry-proxy, and directly with the real key.
// It runs in an empty folder, and finds the host in HOST.
func raceDirect(b *testing.B, key string, host http.Handler, script string) {
	address, authority := serveTLS(b, host)
	address = strings.Replace(address, "127.0.0.1", "localhost", 1) // through a proxy, npm cannot verify an address
	direct := append(authority.Env(), "KEY="+key, "HOST="+address, "npm_config_cafile="+authority.File)
	given, pid := startEntryProxy(b, fmt.Sprintf("hosts: [%q]", address), direct...)
	var proxied []string
	for name, value := range given {
		proxied = append(proxied, name+"="+value)
	}
	run := func(env []string) func() {
		return func() {
			dir := rig.Dir(b)
			cmd := rig.Command(b, append(env, "HOME="+dir), "sh", "-ec", script)
			cmd.Dir = dir
			rig.Run(b, cmd).OK(b)
		}
	}
	race(b, contender{"entry", run(proxied)}, contender{"direct", run(direct)})
	b.ReportMetric(float64(rig.StatusNumber(b, pid, "VmHWM"))/1024, "peak-MB")
}

// BenchmarkHostClone clones 200 MB, in files of 100 kB that do not compress.
func BenchmarkHostClone(b *testing.B) {
	source, key, content := rig.Dir(b), rig.Canary(), noise(200<<20)
	for i := range 2048 {
		data, _ := io.ReadAll(io.LimitReader(content, 100<<10))
		rig.Write(b, fmt.Sprintf("%s/%d/%d", source, i/64, i), string(data), 0o644)
	}
	raceDirect(b, key, mock.NewForge(b, key, source), `git clone -q "https://dev:$KEY@$HOST/team/app.git"`)
}

// BenchmarkHostInstall installs 200 packages of 30 kB with an empty cache.
func BenchmarkHostInstall(b *testing.B) {
	rig.Need(b, "npm")
	key := rig.Canary()
	ballast, _ := io.ReadAll(noise(30 << 10))
	raceDirect(b, key, mock.Registry{Token: key, Ballast: string(ballast)}, `echo {} > package.json
		printf '%s\n' "registry=https://$HOST" "//$HOST/:_authToken=$KEY" > .npmrc
		npm install --no-audit --no-update-notifier --fetch-retries 0 $(seq -f lib%g 200)`)
}

// BenchmarkHostRequests makes 1,000 small requests on 8 kept connections, through entry-proxy and
// through a mitmproxy that sets the same header.
func BenchmarkHostRequests(b *testing.B) {
	rig.Need(b, "mitmdump")
	address, key, certFile := startSmallAnswers(b, "ssl")
	given, _ := startEntryProxy(b, fmt.Sprintf("hosts: [%q]", address), "KEY="+key, "SSL_CERT_FILE="+certFile)
	dir := rig.Dir(b)
	mitm := startServer(b, nil, func(own string) []string {
		host, port, _ := net.SplitHostPort(own)
		return []string{
			"mitmdump", "--quiet", "--listen-host", host, "--listen-port", port, "--set", "confdir=" + dir,
			"--set", "ssl_verify_upstream_trusted_ca=" + certFile, "--modify-headers", "/~q/Authorization/Bearer " + key,
		}
	})
	through := func(proxy, rootsFile string) func() {
		certificates, err := os.ReadFile(rootsFile)
		rig.Must(b, err)
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(certificates)
		transport := &http.Transport{
			Proxy: http.ProxyURL(&url.URL{Host: proxy}), TLSClientConfig: &tls.Config{RootCAs: roots}, MaxIdleConnsPerHost: 8,
		}
		return func() { getMany(b, transport, endpoint{"https://" + address, given["KEY"]}) }
	}
	race(b,
		contender{"entry", through(strings.TrimPrefix(given["HTTPS_PROXY"], "http://"), given["SSL_CERT_FILE"])},
		contender{"mitmproxy", through(mitm, dir+"/mitmproxy-ca-cert.pem")})
}

func getMany(b *testing.B, transport *http.Transport, e endpoint) {
	var clients sync.WaitGroup
	for range 8 {
		clients.Go(func() {
			request, _ := http.NewRequestWithContext(b.Context(), http.MethodGet, e.url, nil)
			request.Header.Set("Authorization", "Bearer "+e.key)
			for range 125 {
				response, err := transport.RoundTrip(request)
				if err != nil || response.StatusCode != http.StatusOK {
					b.Error(response, err)
					return
				}
				_, _ = io.Copy(io.Discard, response.Body)
				response.Body.Close()
			}
		})
	}
	clients.Wait()
}
