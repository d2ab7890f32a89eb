// Package proxy tests entry-proxy, alone and under entry, against mocks on loopback.
package proxy

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"entry/internal/policy/secret"
	"entry/internal/proxy/route"
	"entry/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// warmUp is a path that mocks answer without counting. From the first answer the
// proxy learns the upstream's protocol, which decides how it sends the rest.
const warmUp = "/v1/warm-up"

const label = "[redacted KEY]"

// raceReport is what a binary that was built with the race detector writes to its log.
const raceReport = "DATA RACE"

// mockName is in a mock's certificate, beside 127.0.0.1. No DNS server knows it.
const mockName = "upstream.invalid"

// identity is the certificate of every mock.
var identity = sync.OnceValues(func() (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		DNSNames:    []string{mockName},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotAfter:    time.Now().Add(time.Hour),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
})

// mock is a TLS upstream.
type mock struct {
	*httptest.Server
	certFile string
	requests atomic.Int64
}

func newMock(t *testing.T, http2 bool, handler http.HandlerFunc) *mock {
	t.Helper()
	m := unstartedMock(t, http2, handler)
	m.StartTLS()
	return m
}

func unstartedMock(t *testing.T, http2 bool, handler http.HandlerFunc) *mock {
	t.Helper()
	m := &mock{}
	m.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != warmUp {
			m.requests.Add(1)
			handler(w, r)
		}
	}))
	m.Config.ErrorLog = log.New(io.Discard, "", 0)
	certificate, err := identity()
	rig.Must(t, err)
	m.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"http/1.1"}}
	if http2 {
		m.TLS.NextProtos = []string{"h2", "http/1.1"}
	}
	t.Cleanup(func() { m.CloseClientConnections(); m.Close() })
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]})
	m.certFile = rig.Write(t, filepath.Join(rig.Dir(t), "ca.pem"), string(cert), 0o644)
	return m
}

func (m *mock) trust() string { return "SSL_CERT_FILE=" + m.certFile }

// bothProtocols runs a test against an HTTP/1.1 upstream and an HTTP/2 one.
func bothProtocols(t *testing.T, test func(t *testing.T, http2 bool)) {
	t.Run("http1", func(t *testing.T) { test(t, false) })
	t.Run("http2", func(t *testing.T) { test(t, true) })
}

func bearer(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

// daemon is entry-proxy, started the way that entry starts it.
type daemon struct {
	cmd     *exec.Cmd
	feed    *os.File
	address string
	logFile string
	grants  []route.Grant
	keys    map[string]string
}

func grant(t *testing.T, name string, r route.Route) route.Grant {
	t.Helper()
	r.URLEnv = "BASE_URL"
	r, err := route.Resolve(name, r, func(string) string { return "" })
	rig.Must(t, err)
	return route.Grant{Name: name, Placeholder: route.Placeholder(), Route: r}
}

// start gives each grant's name a fresh key.
func start(t *testing.T, env []string, grants ...route.Grant) *daemon {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	rig.Must(t, err)
	defer listener.Close()
	socket, err := listener.File()
	rig.Must(t, err)
	defer socket.Close()
	reader, writer, err := os.Pipe()
	rig.Must(t, err)
	defer reader.Close()
	stderr, err := os.Create(filepath.Join(t.TempDir(), "log"))
	rig.Must(t, err)
	defer stderr.Close()

	d := &daemon{
		cmd:  rig.Command(t, env, rig.Build(t, "cmd/entry-proxy")),
		feed: writer, address: listener.Addr().String(), logFile: stderr.Name(), grants: grants, keys: map[string]string{},
	}
	d.cmd.ExtraFiles, d.cmd.Stderr = []*os.File{socket, reader}, stderr
	rig.Must(t, d.cmd.Start())
	t.Cleanup(func() { writer.Close(); _ = d.cmd.Wait(); wantNo(t, d.log(t), raceReport) })
	for _, g := range grants {
		d.keys[g.Name] = rig.Canary()
	}
	d.send(t)
	return d
}

// front starts a mock, and a proxy whose one route, KEY, leads to the mock's /v1.
func front(t *testing.T, http2 bool, handler http.HandlerFunc) (*daemon, *mock) {
	t.Helper()
	m := newMock(t, http2, handler)
	d := start(t, []string{m.trust()}, grant(t, "KEY", route.Route{Upstream: m.URL + "/v1"}))
	want(t, d.raw(t, "GET "+warmUp, d.authorization()), " 200 ")
	return d, m
}

func (d *daemon) send(t *testing.T) {
	t.Helper()
	message, err := route.Encode(d.grants, func(name string) secret.Value { return secret.New(d.keys[name]) }, true)
	rig.Must(t, err)
	_, err = d.feed.Write(message)
	rig.Must(t, err)
}

func (d *daemon) authorization() string { return "Authorization: Bearer " + d.grants[0].Placeholder }

func (d *daemon) log(t *testing.T) string {
	t.Helper()
	return readFile(t, d.logFile)
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	rig.Must(t, err)
	return string(text)
}

// open sends a request with the first grant's placeholder, and leaves the response to be read.
func (d *daemon) open(t *testing.T, method, path string, body io.Reader) *http.Response {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+d.address+path, body)
	rig.Must(t, err)
	request.Header.Set("Authorization", "Bearer "+d.grants[0].Placeholder)
	response, err := (&http.Transport{DisableCompression: true}).RoundTrip(request)
	rig.Must(t, err)
	t.Cleanup(func() { response.Body.Close() })
	return response
}

// raw sends a request as it is written, and returns every byte of the answer.
func (d *daemon) raw(t *testing.T, target string, headers ...string) string {
	t.Helper()
	conn, err := net.Dial("tcp", d.address)
	rig.Must(t, err)
	defer conn.Close()
	if !strings.Contains(strings.Join(headers, "\n"), "Host:") {
		headers = append(headers, "Host: "+d.address)
	}
	_, err = io.WriteString(conn, target+" HTTP/1.1\r\nConnection: close\r\n"+strings.Join(headers, "\r\n")+"\r\n\r\n")
	rig.Must(t, err)
	return readAll(t, conn)
}

func readAll(t *testing.T, r io.Reader) string {
	t.Helper()
	text, err := io.ReadAll(r)
	rig.Must(t, err)
	return string(text)
}

// want checks that text holds each of parts.
func want(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%.2000s", part, text)
		}
	}
}

// wantNo checks that text holds none of parts.
func wantNo(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%.2000s", part, text)
		}
	}
}
