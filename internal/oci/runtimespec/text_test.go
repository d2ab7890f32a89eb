package runtimespec

import (
	"crypto/rand"
	"strings"
	"testing"

	"entry/internal/policy"
)

// findingsIn judges a line as the script of a shell, and as a list of arguments.
func findingsIn(line string) (inScript, inArgs []Finding) {
	script, args := NewSecrets(policy.Policy{}), NewSecrets(policy.Policy{})
	script.Args("args", []string{"sh", "-c", line})
	args.Args("args", strings.Fields(line))
	return script.Findings, args.Findings
}

func TestStandInsAreNoSecrets(t *testing.T) {
	for _, line := range []string{
		"SECRET_KEY=dev pytest",
		"DB_PASSWORD=test make check",
		`DB_PASSWORD="changeme" make check`,
		"grep -rn password=foo .",
		"app --password test123",
		"psql postgres://postgres:postgres@localhost/app",
		"git config user.signingkey 3AA5C34371567BD2",
	} {
		if inScript, inArgs := findingsIn(line); len(inScript)+len(inArgs) > 0 {
			t.Errorf("%s: found %v and %v", line, inScript, inArgs)
		}
	}
}

func TestSecretsInCommandsAreFound(t *testing.T) {
	canary := "k7" + rand.Text()
	for _, line := range []string{
		"SECRET_KEY=CANARY pytest",
		"DB_PASSWORD=hunter2 make check",
		"SECRET_KEY=dev API_TOKEN=CANARY pytest",
		"DB_PASSWORD='my CANARY' make",
		"DB_PASSWORD='a&CANARY' make",
		"app --password CANARY",
		"DATABASE_URL=postgres://app:CANARY@db.example.com/app make",
		"psql postgres://app:test@a/app postgres://app:CANARY@b/app",
		"npm config set //registry.corp.test/:_authToken CANARY",
		"echo root:CANARY | chpasswd",
		"bundle config gems.corp.test me:CANARY",
	} {
		if inScript, _ := findingsIn(strings.ReplaceAll(line, "CANARY", canary)); len(inScript) == 0 {
			t.Errorf("%s: found nothing", line)
		}
	}
}
