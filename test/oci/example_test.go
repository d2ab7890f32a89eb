package oci

import (
	"path/filepath"
	"testing"

	"entry/test/rig"
)

// No package can be fetched here, so the example is built on a base with a stand-in for apt-get.
func TestExampleImage(t *testing.T) {
	c := newToolchain(t)
	c.useDocker()
	c.build("local.test/apt:1", "RUN ln -s /bin/sh /bin/bash && echo '#!/bin/sh' >/bin/apt-get && chmod +x /bin/apt-get")
	c.host(`docker build --network none --quiet --build-arg BASE=local.test/apt:1 --tag local.test/toolchain:1 "$1"`,
		filepath.Join(rig.Root(), "images/toolchain"))
	c.image = "docker-daemon:local.test/toolchain:1"
	c.expect(c.entry("image", "audit", c.image), 0)
	c.expect(c.run("echo $LANG"), 0, "C.UTF-8")
}
