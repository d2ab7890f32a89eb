package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"entry/test/rig"
)

// commands is every command, with the operands that would make it work.
var commands = []string{
	"run @ -- true",
	"exec @ -- true",
	"shell -c false @",
	"explain @",
	"explain --json @",
	"secret get @ NAME",
	"secret list @",
	"secret git-credential @ NAME --host h get",
	"status @",
	"health @",
	"redact @",
	"gate @ -- true",
	"gate @ --hook",
	"doctor @",
	"doctor --json @",
	"spec env @",
	"spec check @ ../vault/config.json",
	"toolchain run @ rootfs:absent -- true",
	"toolchain bundle @ rootfs:absent out -- true",
	"image audit @ oci:absent",
	"image wrap @ oci:absent oci:out",
	"install @ /proc/absent",
}

// mistakes go in place of the @. Each meets a secret where something else belongs, or a broken file that holds one.
var mistakes = []string{
	"",
	`"$API_TOKEN"`,
	`"--$API_TOKEN"`,
	`"--unknown=$API_TOKEN"`,
	`--grant "$API_TOKEN"`,
	`--grant "API_TOKEN=$API_TOKEN"`,
	`--grant "API_TOKEN:$API_TOKEN"`,
	`--worker "$API_TOKEN"`,
	`--mode "$API_TOKEN"`,
	`--user "$API_TOKEN"`,
	`--quiet="$API_TOKEN"`,
	`--json="$API_TOKEN"`,
	`--secrets-file "$API_TOKEN"`,
	`--config "$API_TOKEN"`,
	`--env "$API_TOKEN"`,
	`--mount "$API_TOKEN"`,
	`--grant BYTES_TOKEN:fd`,
	`--grant OPENAI_API_KEY:proxy`,
	`--grant DATABASE_URL:proxy`,
	`--grant FILED_TOKEN,ABSENT`,
	`--secrets-file ../vault/good.env --secrets-dir ../vault/dir --secrets-fd 3 --grant '*,ABSENT'`,
	`--secrets-dir ../vault/dir --grant NUL`,
	`--secrets-dir ../vault/clash`,
	`--secrets-fd 4`,
	`--secrets-file ../vault/quote.env`,
	`--secrets-file ../vault/bare.env`,
	`--secrets-file ../vault/line.json`,
	`--secrets-socket ../vault/good.env`,
	`--config ../vault/good.env`,
	`--config ../vault/bare.env`,
	`--config ../vault/quote.yaml`,
	`--config ../vault/service.yaml`,
	`--config ../vault/route.yaml`,
	`--image-config ../vault/broken.json`,
}

// operands are the mistakes that only one command can make.
var operands = []string{
	`-- "$API_TOKEN"`,
	`exec -- "$API_TOKEN"`,
	`--grant API_TOKEN -- sh -c 'echo "$API_TOKEN" >&2; exit 1'`,
	`--grant API_TOKEN:socket -- entry secret get "$API_TOKEN"`,
	`gate -- "cat .env $API_TOKEN"`,
	`gate -- "echo '$API_TOKEN"`,
	`gate -- "cat $API_TOKEN/.env"`,
	`shell -c "cat $API_TOKEN/.env"`,
	`shell --worker "$API_TOKEN"`,
	`gate --path "$API_TOKEN/.env"`,
	`spec check ../vault/broken.json`,
	`spec check ../vault/good.env`,
	`spec check --json ../vault/config.json`,
	`image audit rootfs:../vault`,
	`image audit --sarif rootfs:../vault`,
	`image audit docker-archive:../vault/good.env`,
	`image audit "oci:$API_TOKEN"`,
	`toolchain run "rootfs:$API_TOKEN" -- true`,
}

func TestNoErrorShowsASecret(t *testing.T) {
	for _, program := range []string{"entry-gate", "entry-oci", "entry-proxy"} {
		rig.Build(t, "cmd/"+program)
	}
	canary, root := rig.Canary(), rig.Dir(t)
	for name, text := range map[string]string{
		"good.env": "FILE_TOKEN=@\n", "quote.env": "A=\"@\n", "bare.env": "@\n", ".env": "API_TOKEN=@\n", "filed": "@\n",
		"dir/plain": "@", "dir/nul": "@\x00@", "clash/a-b": "@", "clash/a_b": "@",
		"line.json": `{"FD_TOKEN": "@"}` + "\n", "broken.json": `{"process": {"env": ["A=@", @]}}` + "\n",
		"config.json":  `{"ociVersion": "1.2.0", "process": {"env": ["API_TOKEN=@"], "args": ["x", "--password=@"]}}`,
		"quote.yaml":   "services: {a: {environment: {TOKEN: \"@}}}\n",
		"service.yaml": "services: {a: {command: x, environment: {TOKEN: @}}}\n",
		"route.yaml":   "grant: [API_TOKEN:proxy]\nroutes: {API_TOKEN: {upstream: 'ftp://u:@\x40127.0.0.1', url_env: URL}}\n",
	} {
		rig.Write(t, filepath.Join(root, "vault", name), strings.Replace(text, "@", canary, 2), 0o644)
	}
	work := filepath.Dir(rig.Write(t, root+"/work/README", "", 0o644))
	env := []string{
		"PATH=" + filepath.Dir(rig.Entry(t)) + ":/usr/bin:/bin",
		"HOME=" + work,
		"TMPDIR=" + work,
		"API_TOKEN=" + canary,
		"BYTES_TOKEN=\xff" + canary,
		"DATABASE_URL=postgres://app:" + canary + "@db/app",
		"OPENAI_API_KEY=" + canary + "\nmore",
		"OPENAI_BASE_URL=http://127.0.0.1:1",
		"FILED_TOKEN_FILE=" + root + "/vault/filed",
	}
	run := func(args string) rig.Result {
		script := fmt.Sprintf(`exec 3<../vault/line.json 4<../vault/broken.json; exec entry %s`, args)
		cmd := rig.Command(t, env, "sh", "-c", script)
		cmd.Dir = work
		return rig.Run(t, cmd)
	}
	if !strings.Contains(run("--grant API_TOKEN env").Stdout, canary) {
		t.Fatal("the control does not show the canary")
	}

	lines, failed := operands, 0
	for _, command := range commands {
		for _, mistake := range mistakes {
			lines = append(lines, strings.Replace(command, "@", mistake, 1))
		}
	}
	for _, line := range lines {
		r := run(line)
		text := strings.ToLower(r.Output())
		if strings.Contains(text, strings.ToLower(canary[:16])) || strings.Contains(text, "goroutine ") {
			t.Errorf("entry %s:\n%s", line, r.Output())
		}
		if r.Code != 0 {
			failed++
		}
	}
	t.Logf("%d of %d runs failed", failed, len(lines))
	if failed < len(lines)*3/4 {
		t.Error("too few runs reached an error")
	}
	rig.Must(t, filepath.WalkDir(work, func(path string, _ os.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); strings.Contains(path+string(data), canary) {
			t.Errorf("%s holds the canary", path)
		}
		return err
	}))
}
