package secret_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"entry/internal/policy/secret"
)

func TestValueIsNeverPrinted(t *testing.T) {
	text := rand.Text()
	value := secret.New(text)
	if value.Reveal() != text {
		t.Fatal("Reveal lost the value")
	}
	nested := struct{ hidden secret.Value }{value}
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d"} {
		if out := fmt.Sprintf(strings.Repeat(verb, 3), value, &value, nested); strings.Contains(out, text) {
			t.Errorf("%s printed the value", verb)
		}
	}
	if _, err := json.Marshal(secret.Named{Name: "A", Value: value}); err == nil {
		t.Error("JSON encoded a secret")
	}
}
