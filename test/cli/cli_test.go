// Package cli tests the command line of the real binary, as short scripts.
//
// A script gets its secrets at run time. `plant NAME...` sets variables to new
// canaries, and each <LABEL> in its files is replaced by one. `shows LABEL...`
// requires that the last command printed those canaries and no others.
package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"entry/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// canaries holds the value of each label.
type canaries map[string]string

type canariesKey struct{}

func (c canaries) of(label string) string {
	if c[label] == "" {
		c[label] = rig.Canary()
	}
	return c[label]
}

func TestScripts(t *testing.T) {
	bin, label := filepath.Dir(rig.Entry(t)), regexp.MustCompile(`<[A-Za-z_]+>`)
	testscript.Run(t, testscript.Params{
		Dir: "testdata", WorkdirRoot: rig.Dir(t), RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			planted := canaries{}
			env.Values[canariesKey{}] = planted
			env.Setenv("PATH", bin+":/usr/bin:/bin")
			return filepath.WalkDir(env.WorkDir, func(path string, file os.DirEntry, err error) error {
				if err != nil || file.IsDir() {
					return err
				}
				data, err := os.ReadFile(path)
				if err != nil {
					return err
				}
				text := label.ReplaceAllStringFunc(string(data), func(m string) string { return planted.of(strings.Trim(m, "<>")) })
				return os.WriteFile(path, []byte(text), 0)
			})
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"plant": plant, "shows": shows, "refused": refused},
	})
}

func plant(ts *testscript.TestScript, _ bool, names []string) {
	for _, name := range names {
		ts.Setenv(name, ts.Value(canariesKey{}).(canaries).of(name))
	}
}

func shows(ts *testscript.TestScript, _ bool, want []string) {
	var got []string
	for label, value := range ts.Value(canariesKey{}).(canaries) {
		if strings.Contains(ts.ReadFile("stdout")+ts.ReadFile("stderr"), value) {
			got = append(got, label)
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		ts.Fatalf("the output shows %v, want %v", got, want)
	}
}

// refused is `refused PATTERN ARG...`: entry must exit 125, with that message and no other output.
func refused(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec("entry", args[1:]...)
	if err == nil || err.Error() != "exit status 125" || ts.ReadFile("stdout") != "" {
		ts.Fatalf("want exit status 125 and nothing on stdout, got %v", err)
	}
	if !regexp.MustCompile(args[0]).MatchString(ts.ReadFile("stderr")) {
		ts.Fatalf("no match for %#q on stderr", args[0])
	}
	shows(ts, false, nil)
}
