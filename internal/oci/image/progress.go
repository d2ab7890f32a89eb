package image

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/term"
)

// Layer is Blob, with its progress shown as doing.
func (i *Image) Layer(ctx context.Context, d v1.Descriptor, progress io.Writer, doing string) (io.ReadCloser, error) {
	blob, err := i.Blob(ctx, d)
	if err != nil {
		return nil, err
	}
	return meter(blob, progress, doing+" "+ShortID(d), d.Size), nil
}

// ShortID is the start of a valid descriptor's digest, as Docker shows it.
func ShortID(d v1.Descriptor) string { return d.Digest.Encoded()[:12] }

// metered shows how far a stream has been read: on a terminal in one line that
// it redraws, and in a log with a new line now and then.
type metered struct {
	io.ReadCloser
	out         io.Writer
	label       string
	read, total int64
	redraw      bool
	next        time.Time
}

func meter(r io.ReadCloser, out io.Writer, label string, total int64) io.ReadCloser {
	f, _ := out.(*os.File)
	m := &metered{ReadCloser: r, out: out, label: label, total: total, redraw: f != nil && term.IsTerminal(int(f.Fd()))}
	m.show()
	return m
}

func (m *metered) Read(p []byte) (int, error) {
	n, err := m.ReadCloser.Read(p)
	m.read += int64(n)
	if time.Now().After(m.next) {
		m.show()
	}
	return n, err
}

func (m *metered) show() {
	line := "entry: " + m.label
	switch {
	case m.total > 0:
		line += fmt.Sprintf(": %.1f of %.1f MB", float64(m.read)/1e6, float64(m.total)/1e6)
	case m.read > 0:
		line += fmt.Sprintf(": %.1f MB", float64(m.read)/1e6)
	}
	format, pause := "%s\n", 5*time.Second
	if m.redraw {
		format, pause = "\r%s", 100*time.Millisecond
	}
	fmt.Fprintf(m.out, format, line)
	m.next = time.Now().Add(pause)
}

func (m *metered) Close() error {
	if m.redraw {
		m.show()
		fmt.Fprintln(m.out)
	}
	return m.ReadCloser.Close()
}
