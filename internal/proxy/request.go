package proxy

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"entry/internal/cli"
	"entry/internal/proxy/jsonmask"
	"entry/internal/redact"
)

const (
	// largestJSON bounds a JSON body or a WebSocket message for a model. No provider takes one so large.
	largestJSON = 128 << 20
	// largestWhole is the size up to which any other body is masked in one piece, and so keeps its length header.
	largestWhole = 8 << 20
	// searchPatience bounds the wait for the search of the files.
	searchPatience = 30 * time.Second
)

// secretsNow returns the masker for what the client sends to a model now.
func (x *exchange) secretsNow() (*jsonmask.Masker, error) {
	ctx, cancel := context.WithTimeout(x.in.Context(), searchPatience)
	defer cancel()
	return x.known.current(ctx)
}

// maskRequest takes the known secrets out of the body of a request for a model.
func (x *exchange) maskRequest() *refusal {
	r := x.in
	masker, err := x.secretsNow()
	if err != nil {
		return refuse(http.StatusServiceUnavailable, "the search for secrets in the project and the home folder is not over")
	}
	codings := r.Header["Content-Encoding"]
	body, err := decode(r.Body, codings)
	if err != nil {
		return refuse(http.StatusUnsupportedMediaType, "the request's %v", err)
	}
	r.Header.Del("Content-Encoding")

	isJSON := saysJSON(r.Header.Get("Content-Type"))
	isDuplex := r.ProtoMajor == 2 && r.ContentLength < 0 // it may not end before the answer has begun
	limit := int64(largestWhole)
	if isJSON {
		limit = largestJSON
	} else if isDuplex {
		limit = -1
	}
	whole := requestBuffers.Get().(*bytes.Buffer)
	whole.Grow(int(max(0, min(r.ContentLength, limit))) + bytes.MinRead)
	if _, err := whole.ReadFrom(io.LimitReader(body, limit+1)); err != nil {
		return refuse(http.StatusBadRequest, "the request's body cannot be read: %v", err)
	}
	switch {
	case int64(whole.Len()) <= limit:
		parts := x.maskWholeRequest(masker, whole.Bytes())
		r.Body, r.ContentLength, r.TransferEncoding = &bufferedBody{parts: parts, buffer: whole}, 0, nil
		for _, part := range parts {
			r.ContentLength += int64(len(part))
		}
	case isJSON:
		return refuse(http.StatusRequestEntityTooLarge, "JSON for a model is limited to %d MB", largestJSON>>20)
	default:
		rest := &maskedBody{source: io.MultiReader(whole, body), body: r.Body, matcher: masker.Matcher, atEnd: func() {}}
		rest.stream.OnMask = x.sayMasked
		r.Body, r.ContentLength = rest, -1
	}
	return nil
}

// saysJSON reports whether a content type is that of one JSON text, as application/vnd.api+json is.
func saysJSON(contentType string) bool {
	kind, _, _ := strings.Cut(strings.ToLower(contentType), ";")
	kind = strings.TrimSpace(kind)
	return strings.HasSuffix(kind, "/json") || strings.HasSuffix(kind, "+json")
}

// maskWholeRequest masks a body or a WebSocket message. It goes by how the text starts, since
// clients such as curl send JSON under any content type.
func (x *exchange) maskWholeRequest(masker *jsonmask.Masker, text []byte) (parts [][]byte) {
	start := bytes.TrimLeft(text, " \t\r\n\ufeff")
	if len(start) == 0 || start[0] != '{' && start[0] != '[' {
		stream := redact.Stream{OnMask: x.sayMasked}
		return [][]byte{bytes.Clone(stream.Mask(masker.Matcher, text)), stream.Flush(masker.Matcher)}
	}
	parts, names := masker.Mask(text)
	for _, name := range names {
		x.sayMasked(name)
	}
	return parts
}

func (h *handler) sayMasked(name string) {
	if !h.quiet {
		h.sayOnce(cli.Notice, "request_masked", "masked "+name+" in a request to the model")
	}
}
