package bench

import (
	"os"
	"os/exec"
	"testing"

	"entry/test/mock"
	"entry/test/rig"
)

// BenchmarkShellInAFullHome sets `entry shell -c true`, with thirty files of secrets in the
// home folder, beside bubblewrap running `bash -c true`.
func BenchmarkShellInAFullHome(b *testing.B) {
	rig.Need(b, "bwrap", "setpriv")
	rig.NeedRoot(b)
	rig.Build(b, "cmd/entry-gate")
	home := rig.Dir(b)
	mock.FillHome(b, home, func(string) string { return rig.Canary() })
	rig.Run(b, rig.Command(b, nil, "chown", "-R", "4321:4321", home)).OK(b)
	setpriv, _ := exec.LookPath("setpriv")
	env := []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home}
	// A user with no passwd entry has no second home to search.
	asUser := func(argv ...string) func() {
		return process(b, env, append([]string{setpriv, "--reuid=4321", "--regid=4321", "--clear-groups"}, argv...)...)
	}
	race(b,
		contender{"entry", asUser(rig.Entry(b), "shell", "-c", "true")},
		contender{"bubblewrap", asUser("bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc",
			"--unshare-pid", "--tmpfs", home, "bash", "-c", "true")})
}
