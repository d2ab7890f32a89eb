package rig

import (
	"strings"
	"testing"
)

// Has fails the test for each of wanted that text lacks.
func Has(t testing.TB, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%.2000s", want, text)
		}
	}
}

// Lacks fails the test for each of unwanted that text has.
func Lacks(t testing.TB, text string, unwanted ...string) {
	t.Helper()
	for _, word := range unwanted {
		if strings.Contains(text, word) {
			t.Errorf("%q is in:\n%.2000s", word, text)
		}
	}
}
