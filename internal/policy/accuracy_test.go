package policy

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"entry/internal/procenv"
)

// TestAccuracy scores each corpus with many fillings of its templates. Run it with -v for the figures.
func TestAccuracy(t *testing.T) {
	const fillings = 20
	allTotal, allWrong := map[bool]float64{}, map[bool]float64{}
	for _, path := range corpora(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			total, wrong := map[bool]float64{}, map[bool]float64{}
			misses := map[string]int{}
			for seed := range uint64(fillings) {
				for _, r := range readRows(t, path, seed) {
					total[r.secret]++
					if verdict := (Policy{}).Judge(r.Name, r.Value); verdict.Withheld() != r.secret {
						wrong[r.secret]++
						misses[map[bool]string{true: "leaked ", false: "dropped "}[r.secret]+r.Name+": "+verdict.Rule]++
					}
				}
			}
			for _, miss := range slices.Sorted(maps.Keys(misses)) {
				t.Logf("%s (%d of %d fillings)", miss, misses[miss], fillings)
			}
			leaked, dropped := 100*wrong[true]/total[true], 100*wrong[false]/total[false]
			t.Logf(
				"leaked %.2f%% of %.0f secrets, dropped %.2f%% of %.0f settings",
				leaked,
				total[true]/fillings,
				dropped,
				total[false]/fillings,
			)
			// These hold nothing but hard cases, so they only guard against a step back.
			if strings.Contains(path, "recalled") {
				if leaked > 5 || dropped > 12 {
					t.Error("the most allowed is 5% leaked and 12% dropped")
				}
				return
			}
			for _, secret := range []bool{true, false} {
				allTotal[secret] += total[secret]
				allWrong[secret] += wrong[secret]
			}
		})
	}
	leaked, dropped := 100*allWrong[true]/allTotal[true], 100*allWrong[false]/allTotal[false]
	t.Logf(
		"in all: leaked %.2f%% of %.0f secrets, dropped %.2f%% of %.0f settings",
		leaked,
		allTotal[true]/fillings,
		dropped,
		allTotal[false]/fillings,
	)
	if leaked > 1 || dropped > 0.5 {
		t.Error("the most allowed is 1% leaked and 0.5% dropped")
	}
}

// largeEnvironment has the corpora's mix of secrets, look-alikes and settings.
func largeEnvironment(t testing.TB, paths ...string) []procenv.Var {
	var rows []row
	for _, path := range paths {
		rows = append(rows, readRows(t, path, 0)...)
	}
	env := make([]procenv.Var, 5000)
	for i := range env {
		env[i] = rows[i%len(rows)].Var
	}
	return env
}

func BenchmarkJudge5000(b *testing.B) {
	for name, paths := range map[string][]string{"sample": {"testdata/sample.txt"}, "all": corpora(b)} {
		env := largeEnvironment(b, paths...)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				Policy{}.JudgeAll(env)
			}
		})
	}
}
