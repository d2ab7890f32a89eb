package proxy

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

type handler struct {
	table     atomic.Pointer[table]
	transport http.RoundTripper
	buffers   buffers
	access    *log.Logger
	silent    *log.Logger
}

func newHandler(accessLog io.Writer) *handler {
	return &handler{transport: newTransport(), access: log.New(accessLog, "entry-proxy: ", 0), silent: log.New(io.Discard, "", 0)}
}

// exchange is one request and its response. It keeps the table that it began
// with, so the key that it sent stays masked however long it lasts.
type exchange struct {
	http.ResponseWriter
	in      *http.Request
	table   *table
	grant   *grant
	status  int
	buffers *buffers
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := &exchange{ResponseWriter: w, in: r, table: h.table.Load(), buffers: &h.buffers}
	x.grant = x.table.find(r.Header)
	if x.table.accessLog {
		defer x.log(h.access, time.Now())
	}
	if status, why := x.admit(); status != 0 {
		x.refuse(status, why)
		return
	}
	if r.ContentLength != 0 {
		// The upstream may answer while the upload goes on.
		_ = http.NewResponseController(w).EnableFullDuplex()
	}
	reverse := httputil.ReverseProxy{
		Rewrite: x.rewrite, ModifyResponse: x.maskResponse, ErrorHandler: x.fail,
		Transport: h.transport, BufferPool: x.buffers, ErrorLog: h.silent,
	}
	reverse.ServeHTTP(x, r)
}

// admit returns the status and the reason of a refusal, or 0.
func (x *exchange) admit() (status int, why string) {
	r, g := x.in, x.grant
	switch {
	case g == nil:
		return http.StatusUnauthorized, "the request does not carry a granted placeholder in its route's header"
	case strings.EqualFold(r.Method, http.MethodConnect), strings.EqualFold(r.Method, http.MethodTrace):
		return http.StatusMethodNotAllowed, "CONNECT and TRACE are not forwarded"
	case !strings.HasPrefix(r.RequestURI, "/"):
		return http.StatusBadRequest, "this is a base URL, not an HTTP proxy: send a path"
	case !g.contains(r.URL):
		return http.StatusForbidden, fmt.Sprintf("the route of %s is for paths under %s/ only", g.name, g.upstream.Path)
	case !g.allows(r):
		return http.StatusForbidden, fmt.Sprintf("the allow list of %s does not cover this method and path", g.name)
	case g.key.Reveal() == "":
		return http.StatusServiceUnavailable, g.name + " is empty, or is not a value that can go in an HTTP header"
	}
	return 0, ""
}

// rewrite aims the request at its upstream, and swaps placeholders for keys.
func (x *exchange) rewrite(r *httputil.ProxyRequest) {
	out, upstream := r.Out, x.grant.upstream
	out.URL.Scheme, out.URL.Host, out.Host = upstream.Scheme, upstream.Host, ""
	out.URL.RawQuery = r.In.URL.RawQuery // ReverseProxy drops what Go cannot parse
	for _, name := range [...]string{
		// Some servers let these replace the method or the path that was admitted.
		"X-Http-Method-Override", "X-Http-Method", "X-Method-Override", "X-Original-Url", "X-Rewrite-Url",
		// These would bring an echoed key back in slices, or compressed.
		"Range", "If-Range", "Sec-Websocket-Extensions",
		"Expect", // our own server has answered it
	} {
		delete(out.Header, name)
	}
	if !strings.EqualFold(out.Header.Get("Upgrade"), "websocket") {
		delete(out.Header, "Upgrade")
		delete(out.Header, "Connection")
	}
	out.Header["Accept-Encoding"] = []string{"identity"}
	for _, name := range x.table.headers {
		switch g, prefix := x.table.claim(r.In.Header, name); {
		case g == nil:
		case g == x.grant || *g.upstream == *upstream && g.allows(r.In):
			out.Header[name] = []string{prefix + g.key.Reveal()}
		default:
			delete(out.Header, name)
		}
	}
}

func (x *exchange) fail(_ http.ResponseWriter, _ *http.Request, err error) {
	const clientClosed = 499 // as nginx logs it
	switch {
	case x.status == http.StatusSwitchingProtocols:
	case x.in.Context().Err() != nil:
		x.status = clientClosed
		panic(http.ErrAbortHandler)
	default:
		x.refuse(http.StatusBadGateway, fmt.Sprintf("the upstream of %s failed: %v", x.grant.name, err))
	}
}

// refuse answers in the shape that the providers' SDKs show as an error's message.
func (x *exchange) refuse(status int, why string) {
	// A transport's error may quote the upstream.
	message, _ := json.Marshal("entry-proxy: " + x.table.matcher.Replace(why))
	x.Header().Set("Content-Type", "application/json")
	x.WriteHeader(status)
	_, _ = fmt.Fprintf(x, `{"error":{"type":"entry_proxy_error","message":%s}}`+"\n", message)
}

func (x *exchange) log(to *log.Logger, start time.Time) {
	name := "-"
	if x.grant != nil {
		name = x.grant.name
	}
	line := fmt.Sprintf("route=%s method=%s path=%q status=%d time=%s",
		name, x.in.Method, x.in.URL.EscapedPath(), x.status, time.Since(start).Round(time.Microsecond))
	to.Print(x.table.matcher.Replace(line))
}

// bufferSize is one TLS record. Each open stream holds a buffer.
const bufferSize = 16 << 10

type buffers struct{ pool sync.Pool }

func (b *buffers) Get() []byte {
	if buffer, ok := b.pool.Get().(*[bufferSize]byte); ok {
		return buffer[:]
	}
	return make([]byte, bufferSize)
}

func (b *buffers) Put(buffer []byte) { b.pool.Put((*[bufferSize]byte)(buffer)) }
