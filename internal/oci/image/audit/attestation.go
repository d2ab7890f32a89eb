package audit

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	v1 "github.com/opencontainers/image-spec/specs-go/v1"

	"entry/internal/oci/image"
	"entry/internal/oci/runtimespec"
	"entry/internal/policy"
)

// subjectAnnotation is how BuildKit says which platform's manifest an attestation is about.
const subjectAnnotation = "vnd.docker.reference.digest"

// inAttestation reads a manifest that is no image, such as BuildKit's provenance or a bill of materials.
func (a *auditor) inAttestation(ctx context.Context, d v1.Descriptor, secrets *runtimespec.Secrets) error {
	name := fmt.Sprintf("attestation %.12s", strings.TrimPrefix(d.Digest.String(), "sha256:"))
	if !a.isWhole(ctx, d) {
		a.report.Unread = append(a.report.Unread, name)
		return nil
	}
	manifest, err := a.img.Manifest(ctx, d)
	if err != nil {
		return err
	}
	inAnnotations(secrets, name+" ", manifest.Annotations, manifest.Layers)
	for _, part := range manifest.Layers {
		blob, err := a.img.Blob(ctx, part)
		if err != nil {
			return err
		}
		if strings.HasSuffix(part.MediaType, "json") {
			err = statement{secrets, name}.read(blob)
		} else {
			a.report.Unread = append(a.report.Unread, fmt.Sprintf("%s of type %.80s", image.ShortID(part), part.MediaType))
		}
		if err := errors.Join(err, blob.Close()); err != nil {
			return err
		}
	}
	return nil
}

// A statement is a document in JSON about a build. It is judged by its keys, whatever the version of its schema.
type statement struct {
	secrets *runtimespec.Secrets
	place   string
}

// read goes through the document token by token, since a bill of materials can be large.
func (s statement) read(r io.Reader) error {
	tokens := json.NewDecoder(r)
	tokens.UseNumber()
	for {
		err := s.value(tokens, "", 0)
		var syntax *json.SyntaxError
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.As(err, &syntax): // its own text quotes the document
			return fmt.Errorf("not valid JSON at byte %d", syntax.Offset)
		case err != nil:
			return err
		}
	}
}

// value reads the next value, which stands under key or in a list under it.
func (s statement) value(tokens *json.Decoder, key string, depth int) error {
	const maxDepth = 200
	if depth > maxDepth {
		return fmt.Errorf("refused: nested more than %d deep", maxDepth)
	}
	token, err := tokens.Token()
	if err != nil {
		return err
	}
	if text, isText := token.(string); isText {
		s.judge(key, text)
	}
	opening, isNested := token.(json.Delim)
	if !isNested {
		return nil
	}
	for tokens.More() {
		if opening == '{' {
			token, err = tokens.Token()
			if err != nil {
				return err
			}
			key, _ = token.(string)
		}
		if err := s.value(tokens, key, depth+1); err != nil {
			return err
		}
	}
	_, err = tokens.Token()
	return err
}

func (s statement) judge(key, text string) {
	kind, name, _ := strings.Cut(key, ":")
	switch kind {
	case "build-arg", "label":
		s.secrets.Setting(s.place+" "+kind, name, text)
	case "env":
		s.secrets.Env(s.place+" env", []string{text})
	case "args", "cmdline":
		s.secrets.Text(s.place+" command", text)
	case "data": // the Dockerfile, and the files that it writes out
		content, _ := base64.StdEncoding.DecodeString(text)
		s.secrets.Text(s.place+" source", string(content))
	default:
		if _, found := policy.Credential(text); found {
			s.secrets.Setting(s.place, key, text)
		}
	}
}
