package detect

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// MaxContent is how much of a file is judged at a time.
const MaxContent = 1 << 20

// File judges the first MaxContent bytes of the file at path. What is no regular file is Harmless, and is
// not read: a password manager may serve .env through a pipe. A longer file is never Mixed, since its
// cleaned copy would be cut short.
func File(path string) (Result, error) { return FileAs(path, path) }

// FileAs is File for a file that is known by another name, such as the target of a symlink.
func FileAs(path, name string) (Result, error) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return Result{}, err
	}
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return Result{}, err
	}
	defer f.Close()
	// The spare room shows the end of the file, and takes what a file in /proc has beyond its size.
	content, err := readText(f, make([]byte, min(info.Size()+headSize, MaxContent)))
	if err != nil {
		return Result{}, err
	}
	result := Scan(InProject(name), content)
	if result.Kind == Mixed && info.Size() > MaxContent {
		result.Kind = Source
	}
	return result, nil
}

// InProject returns the name by which to judge a file of this machine. The working directory is the user's
// own project, even where it lies in a library's place, as ~/third_party/demo does.
func InProject(name string) string {
	isInLibrary := func(folder string) bool { return libraryStart(strings.Split(strings.ToLower(folder), "/")) >= 0 }
	if !isInLibrary(path.Dir(name)) {
		return name
	}
	project, _ := unix.Getwd()
	if !isInLibrary(project) || !strings.HasPrefix(name, project+"/") {
		return name
	}
	return strings.TrimPrefix(name, project)
}

// readText fills buffer from r, but stops after the head of a binary file.
func readText(r io.Reader, buffer []byte) ([]byte, error) {
	n, err := io.ReadFull(r, buffer[:headSize])
	if err == nil && !isBinary(buffer[:n]) {
		var more int
		more, err = io.ReadFull(r, buffer[n:])
		n += more
	}
	return buffer[:n], withoutEOF(err)
}

func withoutEOF(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil
	}
	return err
}

// A Stream judges files of any size in bounded memory. The zero Stream is ready, and serves one goroutine.
type Stream struct{ buffer []byte }

// Spans returns the secrets of the file that r holds. It reads only the head of a binary file,
// and nothing of a library's tests and manuals.
func (s *Stream) Spans(path string, r io.Reader) ([]Span, error) {
	f := describe(path)
	if f.proof == nothingCounts {
		return nil, nil
	}
	if s.buffer == nil {
		s.buffer = make([]byte, MaxContent)
	}
	chunk, err := readText(r, s.buffer)
	if err != nil {
		return nil, err
	}
	if isBinary(chunk) {
		return scanBinary(f, chunk).Spans, nil
	}
	var spans []Span
	for offset, lines := 0, 0; ; {
		// The end of a full chunk is judged again with the next one, so that no secret is cut in two.
		settled := len(chunk)
		if len(chunk) == len(s.buffer) {
			settled -= 2 * longestWord
			settled += bytes.IndexByte(chunk[settled:settled+longestWord], '\n') + 1
		}
		for _, span := range scanText(f, string(chunk)).Spans {
			isKnown := len(spans) > 0 && offset+span.Start < spans[len(spans)-1].End
			if span.Start < settled && !isKnown {
				span.Start, span.End, span.Line = offset+span.Start, offset+span.End, lines+span.Line
				spans = append(spans, span)
			}
		}
		if settled == len(chunk) {
			return spans, nil
		}
		offset, lines = offset+settled, lines+bytes.Count(chunk[:settled], []byte("\n"))
		kept := copy(s.buffer, chunk[settled:])
		n, err := io.ReadFull(r, s.buffer[kept:])
		if withoutEOF(err) != nil {
			return nil, err
		}
		chunk = s.buffer[:kept+n]
	}
}
