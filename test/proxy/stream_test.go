package proxy

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/net/websocket"

	"entry/test/rig"
)

// endless sends one event, and then nothing until the client goes.
func endless(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprint(w, "data: first\n\n")
	w.(http.Flusher).Flush()
	<-r.Context().Done()
}

func expect(t *testing.T, r io.Reader, text string) {
	t.Helper()
	got := make([]byte, len(text))
	if _, err := io.ReadFull(r, got); err != nil || string(got) != text {
		t.Fatalf("got %q, %v; want %q", got, err, text)
	}
}

func TestEventsArriveAtOnceAndCancellingReachesTheUpstream(t *testing.T) {
	bothProtocols(t, func(t *testing.T, http2 bool) {
		ended := make(chan bool)
		d, _ := front(t, http2, func(w http.ResponseWriter, r *http.Request) { endless(w, r); close(ended) })
		body := d.open(t, "GET", "/v1/x", nil).Body
		expect(t, body, "data: first\n\n")
		body.Close()
		<-ended
	})
}

func TestCancellingBeforeTheAnswer(t *testing.T) {
	step := make(chan bool)
	d, _ := front(t, true,
		func(_ http.ResponseWriter, r *http.Request) { step <- true; <-r.Context().Done(); step <- true })
	conn, err := net.Dial("tcp", d.address)
	rig.Must(t, err)
	fmt.Fprintf(conn, "GET /v1/x HTTP/1.1\r\nHost: x\r\n%s\r\n\r\n", d.authorization())
	<-step
	conn.Close()
	<-step
	rig.Eventually(t, "the log line", func() bool { return strings.Contains(d.log(t), "status=499") })
}

func TestAStreamThatBreaksIsNotPassedOffAsWhole(t *testing.T) {
	bothProtocols(t, func(t *testing.T, http2 bool) {
		cut := make(chan bool)
		d, _ := front(t, http2, func(w http.ResponseWriter, _ *http.Request) {
			w.(http.Flusher).Flush()
			<-cut
			panic(http.ErrAbortHandler)
		})
		body := d.open(t, "GET", "/v1/x", nil).Body
		close(cut)
		if _, err := io.ReadAll(body); err == nil {
			t.Error("the body ended cleanly")
		}
	})
}

// wantPeakUnder checks the most memory that the proxy has had resident. The race detector takes several times that.
func (d *daemon) wantPeakUnder(t *testing.T, megabytes int) {
	t.Helper()
	if peak := rig.StatusNumber(t, d.cmd.Process.Pid, "VmHWM") >> 10; peak >= megabytes && !rig.Race() {
		t.Errorf("the proxy took %d MB", peak)
	}
}

func TestLargeBodiesEachWayInConstantMemory(t *testing.T) {
	size := int64(256 << 20)
	if rig.Race() {
		size = 32 << 20
	}
	bothProtocols(t, func(t *testing.T, http2 bool) {
		d, _ := front(t, http2, func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).EnableFullDuplex()
			_, _ = io.Copy(w, r.Body)
		})
		sent, received := sha256.New(), sha256.New()
		upload := io.TeeReader(io.LimitReader(rand.NewChaCha8([32]byte{}), size), sent)
		n, err := io.Copy(received, d.open(t, "POST", "/v1/x", upload).Body)
		if err != nil || n != size || string(sent.Sum(nil)) != string(received.Sum(nil)) {
			t.Errorf("%d bytes came back, changed or with the error %v", n, err)
		}
		d.wantPeakUnder(t, 64)
	})
}

func TestAThousandStreams(t *testing.T) {
	bothProtocols(t, func(t *testing.T, http2 bool) {
		const events = 50
		event, allOpen := "data: "+strings.Repeat("token ", 30)+"\n\n", make(chan bool)
		d, _ := front(t, http2, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			w.Header().Set("Content-Type", "text/event-stream")
			for range events {
				fmt.Fprint(w, event)
				w.(http.Flusher).Flush()
				<-allOpen
			}
			<-r.Context().Done()
		})
		bodies := make([]io.Reader, 1000)
		for i := range bodies {
			bodies[i] = d.open(t, "POST", "/v1/x", strings.NewReader(strings.Repeat("prompt ", 2000))).Body
		}
		close(allOpen)
		for _, body := range bodies {
			expect(t, body, strings.Repeat(event, events))
		}
		d.wantPeakUnder(t, 128)
	})
}

func (d *daemon) dialWebSocket(t *testing.T) *websocket.Conn {
	t.Helper()
	config, err := websocket.NewConfig("ws://"+d.address+"/v1/live", "http://"+d.address)
	rig.Must(t, err)
	config.Header.Set("Authorization", "Bearer "+d.Grants[0].Placeholder)
	config.Header.Set("Sec-WebSocket-Extensions", "permessage-deflate")
	conn, err := config.DialContext(t.Context())
	rig.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestWebSocket(t *testing.T) {
	ended := make(chan string, 1)
	d, _ := front(t, true, websocket.Handler(func(conn *websocket.Conn) {
		for lines := bufio.NewScanner(conn); lines.Scan(); {
			fmt.Fprint(conn, strings.ReplaceAll(lines.Text(), "KEY?", bearer(conn.Request())))
		}
		ended <- conn.Request().Header.Get("Sec-WebSocket-Extensions")
	}).ServeHTTP)
	conn := d.dialWebSocket(t)
	// The first ends like the start of the key, and must not wait for more.
	for _, message := range []string{d.keys["KEY"][:4], "<KEY?>", strings.Repeat("KEY? ", 10_000)} {
		fmt.Fprintln(conn, message)
		expect(t, conn, strings.ReplaceAll(message, "KEY?", label))
	}
	conn.Close()
	if extensions := <-ended; extensions != "" {
		t.Errorf("the upstream was offered %s", extensions)
	}
}
