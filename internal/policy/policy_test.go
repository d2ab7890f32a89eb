package policy

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"entry/internal/procenv"
)

// vars reads NAME=template pairs.
func vars(pairs ...string) (env []procenv.Var) {
	for _, pair := range pairs {
		name, template, _ := strings.Cut(pair, "=")
		env = append(env, procenv.Var{Name: name, Value: fill(name, template, 0)})
	}
	return env
}

func passed(p Policy, env []procenv.Var) (kept []procenv.Var, names string) {
	for i, verdict := range p.JudgeAll(env) {
		if !verdict.Withheld() {
			kept, names = append(kept, env[i]), names+" "+env[i].Name
		}
	}
	return kept, strings.TrimSpace(names)
}

func TestModes(t *testing.T) {
	env := vars(
		"PATH=/bin",
		"COLOUR=red",
		"SSH_AUTH_SOCK=/tmp/agent",
		"AWS_REGION=eu-west-1",
		"CI_TOKEN_FILE=/run/t",
		"APP_TOKEN=abc",
		"APP_DB=postgres://u:{upw}@db/x",
		"APP_OAUTH_TOKEN=abc",
		"ENTRY_TICKET=t",
		"ENTRY_GRANT=APP_TOKEN:fd",
	)
	const ordinary = "PATH COLOUR SSH_AUTH_SOCK AWS_REGION CI_TOKEN_FILE"
	for _, c := range []struct {
		policy Policy
		want   string
	}{
		{Policy{}, ordinary + " ENTRY_GRANT"},
		{Policy{Mode: Strict}, "PATH COLOUR ENTRY_GRANT"},
		{Policy{Mode: Strict, Keep: []string{"AWS_*"}}, "PATH COLOUR AWS_REGION ENTRY_GRANT"},
		{Policy{Mode: Minimal, Keep: []string{"COLOUR", "ABSENT"}}, "PATH COLOUR"},
		{Policy{Mode: Custom, Strip: []string{"*_TOKEN", "E*"}}, ordinary + " APP_DB"},
		{Policy{Mode: Inherit, Known: []string{"APP_DB"}, Keep: []string{"APP_DB", Ticket}}, ordinary + " APP_TOKEN APP_OAUTH_TOKEN ENTRY_GRANT"},
		{Policy{Keep: []string{"APP_*"}, Strip: []string{"*"}}, "APP_TOKEN"},
		{Policy{Keep: []string{"APP_DB"}, Strip: []string{"*"}}, "APP_DB"},
	} {
		if _, got := passed(c.policy, env); got != c.want {
			t.Errorf("%+v passes %q, want %q", c.policy, got, c.want)
		}
	}
}

func TestPlainNamesAreBelievedWhateverTheValue(t *testing.T) {
	names := strings.Fields(
		"A_TOKEN A_KEY A_SECRET A_PASSWORD A_PASS A_PASSWD A_DSN A_CREDENTIALS A_CREDS A_CONNECTION_STRING A_SAS_URL KEY PASS " +
			"AUTHORIZATION PGPASSWORD spring.datasource.password ConnectionStrings__Default apiKey dbPassWord a-api-keys MYSECRETSAUCE API_KEY_2",
	)
	for _, name := range names {
		for _, value := range []string{"x", "hunter", "s3cr3t-value", "'quoted'"} {
			if !(Policy{}).Judge(name, value).Withheld() || !(Policy{}).Judge(strings.ToLower(name), value).Withheld() {
				t.Errorf("%s=%s passes", name, value)
			}
		}
	}
	for _, value := range []string{"1", "1234", "a b", "a.b", "/abc", "admin"} {
		if !(Policy{}).Judge("DB_PASSWORD", value).Withheld() {
			t.Errorf("DB_PASSWORD=%s passes", value)
		}
	}
}

// A random secret must not pass for a path, an amount or a class name by chance.
func TestRandomSecretsAreNeverLookalikes(t *testing.T) {
	for _, name := range []string{"DB_PASSWORD", "API_TOKEN", "STRIPE_KEY", "APP_SECRET", "API_KEY_GITHUB", "S3_KEY"} {
		for _, template := range []string{"{b30}", "{b32}", "/{b18}", "{h32}", "{a20}", "{u43}", "{wp40}", "{uuid}", "{w24}", "{U20}"} {
			leaks := 0
			for seed := range uint64(1000) {
				if !(Policy{}).Judge(name, fill(name, template, seed)).Withheld() {
					leaks++
				}
			}
			// Only a name that also fits a file, as S3_KEY does, leans on how random the value looks.
			if leaks > 0 && name != "S3_KEY" || leaks > 10 {
				t.Errorf("%s=%s passes %d times in 1000", name, template, leaks)
			}
		}
	}
}

func TestAnAWSKeyHasOneVerdict(t *testing.T) {
	env := vars("AWS_ACCESS_KEY_ID=AKIA{U16}", "AWS_SECRET_ACCESS_KEY={b30}", "AWS_SESSION_TOKEN={b60}", "AWS_REGION=eu")
	for keep, want := range map[string]string{
		"NOTHING": "AWS_REGION", "AWS_*": "AWS_REGION",
		"AWS_SECRET_ACCESS_KEY": "AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_REGION",
	} {
		if _, got := passed(Policy{Keep: []string{keep}}, env); got != want {
			t.Errorf("--keep %s passes %q, want %q", keep, got, want)
		}
	}
	if got := Together(
		"BEDROCK_AWS_SESSION_TOKEN",
	); !slices.Equal(
		got,
		[]string{"BEDROCK_AWS_ACCESS_KEY_ID", "BEDROCK_AWS_SECRET_ACCESS_KEY"},
	) {
		t.Errorf("Together = %q", got)
	}
	if got := Together("API_KEY"); got != nil {
		t.Errorf("Together = %q", got)
	}
}

func TestGitWorksWithWhatIsLeft(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	kept, _ := passed(
		Policy{},
		vars("GIT_CONFIG_COUNT=3", "GIT_CONFIG_KEY_0=http.extraheader", "GIT_CONFIG_VALUE_0=Authorization: Basic {basic}",
			"GIT_CONFIG_KEY_1=user.name", "GIT_CONFIG_VALUE_1=Bot", "GIT_CONFIG_KEY_2=credential.helper", "GIT_CONFIG_VALUE_2="),
	)
	git := func(env []procenv.Var) (string, error) {
		cmd := exec.Command("git", "config", "--list")
		cmd.Dir, cmd.Env = t.TempDir(), []string{"GIT_CONFIG_NOSYSTEM=1"}
		for _, v := range env {
			cmd.Env = append(cmd.Env, v.Name+"="+v.Value)
		}
		out, err := cmd.Output()
		return string(out), err
	}
	if _, err := git(kept); err == nil {
		t.Error("control: git accepts half a pair")
	}
	if out, err := git(Repair(kept)); err != nil || out != "user.name=Bot\ncredential.helper=\n" {
		t.Errorf("git printed %q: %v", out, err)
	}
}

func TestPointsAt(t *testing.T) {
	for pair, want := range map[string]string{
		"KUBECONFIG=/a:/b": "/a /b", "GOOGLE_APPLICATION_CREDENTIALS=sa.json": "sa.json", "CI_TOKEN_FILE=/run/t": "/run/t", "TLS_KEY=/certs/a.key": "/certs/a.key",
		"AWS_WEB_IDENTITY_TOKEN_FILE=/t": "/t", "AWS_CA_BUNDLE=/etc/ca.pem": "", "AWS_REGION=eu": "", "GIT_ASKPASS=/bin/ask": "",
		"SSH_AUTH_SOCK=/tmp/agent": "", "A_TOKEN_FILE=/dev/fd/200": "", "RESTIC_PASSWORD_COMMAND=/bin/pass": "",
	} {
		v := vars(pair)[0]
		if got := strings.Join(
			PointsAt(v),
			" ",
		); got != want ||
			(Policy{Mode: Strict}).Judge(v.Name, v.Value).Class != Pointer {
			t.Errorf("%s points at %q, want %q and the class Pointer", pair, got, want)
		}
	}
}

func TestGlobs(t *testing.T) {
	for _, c := range []struct {
		glob, name string
		want       bool
	}{
		{"npm_*Token", "npm_config_//host/:_authToken", true}, {"A?", "AB", true}, {"A_[!0-9]", "A_B", true},
		{"A_[!0-9]", "A_1", false}, {"a*", "AB", false}, {"A", "AB", false},
	} {
		if Match(c.glob, c.name) != c.want || CheckGlob(c.glob) != nil {
			t.Errorf("Match(%q, %q) is not %v", c.glob, c.name, c.want)
		}
	}
	for _, glob := range []string{"", "A[", "A*[", "[]"} {
		if CheckGlob(glob) == nil {
			t.Errorf("%q is accepted", glob)
		}
	}
}

func TestEachWordIsListedOnce(t *testing.T) {
	readName("")
	for _, group := range vocabulary {
		for word := range strings.FieldsSeq(group.words) {
			if traitsOf(word) != group.trait {
				t.Errorf("%s has another group's traits", word)
			}
		}
	}
}

func TestOrdinaryVariablesAllocateNothing(t *testing.T) {
	env := vars(
		"PATH=/usr/bin:/bin",
		"npm_config_userAgent=npm/10 node/v20",
		"API_TOKEN={a40}",
		"URL=https://example.com/a?b=c",
		"MAX_TOKENS=4096",
	)
	if n := testing.AllocsPerRun(10, func() {
		for _, v := range env {
			Policy{}.Judge(v.Name, v.Value)
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
