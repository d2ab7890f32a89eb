package oci

import (
	"strings"
	"testing"

	"entry/test/rig"
)

func (s *shell) awaitHealthy(engine *rig.Engine, id string) {
	s.Helper()
	rig.Eventually(s.T, "health", func() bool {
		return engine.Run(s.T, "inspect", "-f", "{{.State.Health.Status}}", id).OK(s.T) == "healthy"
	})
}

func TestAWrappedImageStarts(t *testing.T) {
	s := newShell(t)
	engine := s.useDocker()
	s.host(`cp "$1" entry; printf '#!/bin/sh\nexec "$@"\n' >script; chmod +x script`, rig.Entry(t))
	const show = `"sh", "-c", "echo ${#OWN_TOKEN} ${#NEW_TOKEN} $(id -un) $(grep -lx entry /proc/[0-9]*/comm | wc -l)"`
	const own = "COPY entry /usr/local/bin/entry\n"
	for dockerfile, want := range map[string]string{
		`ENTRYPOINT [""]` + "\nCMD [" + show + "]": "0 29 root 1",
		own + `ENTRYPOINT ["/usr/local/bin/entry", "--grant", "OWN_TOKEN", "--user", "app", "--"]` +
			"\nCMD [" + show + "]": "29 29 app 1",
		own + `ENTRYPOINT ["entry", "run", "--grant=OWN_TOKEN", ` + show + "]":                   "29 29 root 1",
		own + `ENTRYPOINT ["entry"]` + "\n" + `CMD ["--grant", "OWN_TOKEN", "--", ` + show + "]": "29 29 root 1",
		own + `CMD ["entry", "--grant", "OWN_TOKEN", "--", ` + show + "]":                        "29 29 root 1",
		// This program only has the name.
		"COPY script /entry\n" + `ENTRYPOINT ["/entry"]` + "\nCMD [" + show + "]": "0 29 root 1",
	} {
		s.build("local.test/start:1", dockerfile)
		s.wrap("local.test/start:1", "local.test/start:2", "--", "--grant", "MISSING_TOKEN")
		s.wrap("local.test/start:2", "local.test/start:3", "--", "--grant", "NEW_TOKEN", "--strip", "OWN_TOKEN")
		s.wrap("local.test/start:3", "local.test/start:4")
		ids := strings.Fields(s.host("docker inspect -f {{.Id}} local.test/start:3 local.test/start:4"))
		s.equal(ids[0], ids[1])
		r := engine.Run(t, "run", "--rm", "--network=none",
			"-e", "OWN_TOKEN="+rig.Canary(), "-e", "NEW_TOKEN="+rig.Canary(), "local.test/start:4")
		s.expect(r, 0, want)
	}
	s.build("local.test/start:1", own+"ENTRYPOINT exec entry --grant OWN_TOKEN -- true")
	s.expect(s.entry("image", "wrap", "local.test/start:1", "local.test/start:2"), 125, "already runs entry")
}

func TestGrantsStayInTheManifest(t *testing.T) {
	s := newShell(t)
	engine := s.useDocker()
	s.build("local.test/plain:1", `ENV ENTRY_GRACE=1s
HEALTHCHECK --interval=100ms CMD test -n "$DB_PASSWORD" && test -z "$API_TOKEN$FILE_TOKEN"
CMD ["sh", "-c", "echo ready; exec sleep 1000"]`)
	s.wrap("local.test/plain:1", "local.test/plain:wrapped")
	start := func(image string, flags ...string) string {
		secrets := []string{"--network=none", "-e", "ENTRY_STRIP=API_TOKEN", "-e", "API_TOKEN=" + rig.Canary()}
		return engine.Start(t, append(append(secrets, flags...), image)...)
	}
	password := "DB_PASSWORD=" + rig.Canary()
	byVariable := start("local.test/plain:wrapped", "-e", password, "-e", "FILE_TOKEN="+rig.Canary(),
		"-e", "ENTRY_GRANT=DB_PASSWORD,FILE_TOKEN:file")
	s.awaitHealthy(engine, byVariable)

	settings := s.write("entry.yaml", "grant: [DB_PASSWORD]\nsecrets_dir: [/run/secrets]\n")
	s.write("mounted/DB_PASSWORD", rig.Canary())
	s.awaitHealthy(engine, start("local.test/plain:wrapped",
		"-v", settings+":/etc/entry/entry.yaml:ro", "-v", s.work+"/mounted:/run/secrets:ro"))

	s.write("vault/out", password)
	s.wrap("local.test/plain:1", "local.test/plain:fetched", "--",
		"--secrets-command=cat /vault/out", "--grant=DB_PASSWORD")
	s.awaitHealthy(engine, start("local.test/plain:fetched", "-v", s.work+"/vault:/vault:ro"))

	// Without the flag that a health check has, the variable widens nothing.
	s.lacks(engine.Run(t, "exec", byVariable, "/.entry/entry", "exec", "--", "env").OK(t), "DB_PASSWORD=")

	r := s.wrap("local.test/plain:1", "local.test/plain:baked", "--", "--grace=2s", "--grant=DB_PASSWORD")
	s.has(r.Stderr, "sets ENTRY_GRACE, which has no effect")
	baked := start("local.test/plain:baked", "-e", password, "-e", "ENTRY_GRANT=API_TOKEN")
	s.has(engine.AwaitLog(t, baked, "ready"), "ENTRY_GRANT has no effect")
	s.awaitHealthy(engine, baked)
}
