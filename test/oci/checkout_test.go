package oci

import (
	"testing"

	"entry/test/rig"
)

// checkOut makes a repository whose files and index have the same second, as a CI job's checkout has.
func checkOut(t *testing.T) toolchain {
	c := newToolchain(t)
	c.install("git")
	c.write(".env.test", "API_TOKEN="+rig.Canary()+"\n")
	c.write("VERSION", "1")
	c.host(`git init -q; touch -d '2020-01-01 00:00:00.1' .env.test VERSION; git add .
		git -c user.name=A -c user.email=a@example.com commit -qm first
		touch -d '2020-01-01 00:00:00.2' .git/index`)
	return c
}

func TestAFreshCheckoutIsClean(t *testing.T) {
	c := checkOut(t)
	r := c.run("git status --short; git describe --always --dirty; git add -A")
	c.expect(r, 0)
	c.lacks(r.Output(), " M ", "dirty")
}

func TestAnEditInTheSecondOfTheCheckoutIsSeen(t *testing.T) {
	c := checkOut(t)
	c.host("printf 2 >VERSION; touch -d '2020-01-01 00:00:00.3' VERSION")
	c.expect(c.run("git status --short"), 0, " M VERSION")
}
