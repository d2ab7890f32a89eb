package pathwalk

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func tempDir(t *testing.T) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestResolveAgreesWithTheKernel(t *testing.T) {
	random, names, found := rand.New(rand.NewPCG(1, 0)), []string{"a", "b", "c", "d", ".", ".."}, 0
	path := func(of []string) string {
		parts := make([]string, 1+random.IntN(3))
		for i := range parts {
			parts[i] = of[random.IntN(len(of))]
		}
		return strings.Join(parts, "/")
	}
	for range 30 {
		dir := tempDir(t) + "/1/2/3/"
		for range 8 { // a name that is taken stays as it is
			_ = os.MkdirAll(dir+path(names[:2]), 0o755)
			_ = os.Symlink([]string{"", dir}[random.IntN(2)]+path(names[:5]), dir+path(names[:4]))
		}
		for range 100 {
			path := dir + path(names)
			route, err := Resolve(path)
			want, missing := os.Stat(path)
			if exists := err == nil && route.Exists; exists != (missing == nil) {
				t.Fatalf("%s: got %+v, %v; stat gives %v", path, route, err, missing)
			} else if !exists {
				continue
			}
			found += len(route.Links)
			if got, err := os.Lstat(route.Real); err != nil || !os.SameFile(got, want) {
				t.Fatalf("%s is not %s", path, route.Real)
			}
		}
	}
	if found == 0 {
		t.Error("no path crossed a link")
	}
}

func TestResolveKeepsTheRouteToAMissingFile(t *testing.T) {
	dir := tempDir(t)
	if err := os.Symlink("later", dir+"/link"); err != nil {
		t.Fatal(err)
	}
	route, err := Resolve(dir + "/link/key")
	if err != nil || route.Exists || route.Real != dir+"/later/key" ||
		!slices.Equal(route.Links, []string{dir + "/link"}) {
		t.Errorf("got %+v, %v", route, err)
	}
}
