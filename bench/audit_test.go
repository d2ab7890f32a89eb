package bench

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"

	"entry/internal/oci/runtimespec"
	"entry/test/rig"
)

// filled replaces each {N} with N letters and digits, each {Nx} with hex, {Nd} with digits and {NU} with capitals.
func filled(random *rand.Rand, pattern string) string {
	alphabets := map[string]string{
		"": "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", "x": "0123456789abcdef",
		"d": "0123456789", "U": "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567",
	}
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(pattern, "{")
		out.WriteString(before)
		if !found {
			return out.String()
		}
		var field, kind string
		var count int
		field, pattern, _ = strings.Cut(rest, "}")
		_, _ = fmt.Sscanf(field, "%d%s", &count, &kind)
		for range count {
			out.WriteByte(alphabets[kind][random.IntN(len(alphabets[kind]))])
		}
	}
}

// plantSecrets writes each kind of token into each kind of file below dir, and a private key in three ways.
func plantSecrets(b *testing.B, dir string) {
	random := rand.New(rand.NewPCG(1, 2))
	tokens := [][2]string{
		{"GITHUB_TOKEN", "ghp_{36}"}, {"GH_PAT", "github_pat_{22}_{59}"}, {"GITLAB", "glpat-{20}"},
		{"AWS_ACCESS_KEY_ID", "AKIA{16U}"}, {"AWS_SECRET_ACCESS_KEY", "{40}"}, {"NPM", "npm_{36}"},
		{"SLACK", "xoxb-{12d}-{13d}-{24}"}, {"SLACK_HOOK", "https://hooks.slack.com/services/T{8U}/B{10U}/{24}"},
		{"STRIPE", "sk_live_{24}"}, {"HF", "hf_{34}"}, {"PYPI", "pypi-AgEIcHlwaS5vcmc{70}"}, {"SENDGRID", "SG.{22}.{43}"},
		{"SHOPIFY", "shpat_{32x}"}, {"TWILIO_API_KEY", "SK{32x}"}, {"DOPPLER", "dp.pt.{43}"}, {"PULUMI", "pul-{40x}"},
		{"POSTMAN", "PMAK-{24x}-{34x}"}, {"DATABRICKS", "dapi{32x}"}, {"LINEAR", "lin_api_{40}"},
		{"RUBYGEMS", "rubygems_{48x}"}, {"NEW_RELIC", "NRAK-{27U}"}, {"MAILGUN_API_KEY", "key-{32x}"},
		{"HEROKU_API_KEY", "{8x}-{4x}-{4x}-{4x}-{12x}"}, {"DISCORD_CLIENT_SECRET", "{32}"},
		{"AGE", "AGE-SECRET-KEY-1{58U}"}, {"SESSION", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjM0NTY3ODkwIn0.{43}"},
		{"DOCKER", "dckr_pat_{27}"}, {"PLANETSCALE", "pscale_tkn_{43}"}, {"TERRAFORM", "{14}.atlasv1.{64}"},
	}
	for file, format := range map[string]string{
		"prod.env": "%s=%s\n", "config.yaml": "%s: %q\n", "settings.json": `{"%s": %q}` + "\n", "app.ini": "%s = %s\n",
		"client.js": "const %s = '%s';\n", "settings.py": "%s = %q\n", "deploy.sh": "export %s=%q\n",
	} {
		for _, token := range tokens {
			content := fmt.Sprintf(format, token[0], filled(random, token[1]))
			rig.Write(b, fmt.Sprintf("%s/%s/%s", dir, strings.ToLower(token[0]), file), content, 0o644)
		}
	}
	_, key, _ := ed25519.GenerateKey(nil)
	der, _ := x509.MarshalPKCS8PrivateKey(key)
	armoured := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	rig.Write(b, dir+"/signer", armoured, 0o600)
	rig.Write(b, dir+"/account.json", fmt.Sprintf(`{"type": "service_account", "private_key": %q}`, armoured), 0o600)
	rig.Write(b, dir+"/signer.js", "const pem = `"+armoured+"`;\n", 0o600)
}

// The image has three layers: programs, the libraries of Perl and Python, and an application, for which Go's
// compiler stands in. trivy runs with no network and no cache. The benchmark fails if only trivy finds a planted file.
func BenchmarkAuditBesideTrivy(b *testing.B) {
	rig.Need(b, "trivy", "unshare")
	o := newOCIBench(b)
	plantSecrets(b, o.work+"/app/srv")
	o.script(`cp -r "$(go env GOROOT)"/src/cmd/compile app/src
		find /usr/bin -type f -size -2M | head -600 | tar -cf 1.tar -T - 2>/dev/null
		tar -cf 2.tar /usr/share/perl /usr/lib/python3.* 2>/dev/null; tar -cf 3.tar app
		ids=$(sha256sum [123].tar | awk '{printf "%s\"sha256:%s\"", (NR > 1 ? "," : ""), $1}'); gzip -1 [123].tar
		echo '{"os":"linux","architecture":"amd64","rootfs":{"type":"layers","diff_ids":['"$ids"']}}' >config.json
		echo '[{"Config":"config.json","Layers":["1.tar.gz","2.tar.gz","3.tar.gz"]}]' >manifest.json
		tar -cf image.tar manifest.json config.json [123].tar.gz`)
	var ours runtimespec.Report
	var theirs struct{ Results []struct{ Target string } }
	var peak int64
	audit := func() {
		cmd := o.command(rig.Entry(b), "image", "audit", "--json", "docker-archive:image.tar")
		rig.Must(b, json.Unmarshal([]byte(rig.Run(b, cmd).Stdout), &ours))
		peak = max(peak, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	}
	trivy := func() {
		cmd := o.command("unshare", "--net", "trivy", "image", "--input", "image.tar", "--scanners", "secret", "--quiet",
			"--format", "json", "--cache-backend", "memory", "--skip-version-check", "--disable-telemetry")
		rig.Must(b, json.Unmarshal([]byte(rig.Run(b, cmd).OK(b)), &theirs))
	}
	race(b, contender{"entry", audit}, contender{"trivy", trivy})

	found := map[string]bool{}
	for _, f := range ours.Findings {
		found[f.Name] = true
	}
	for _, result := range theirs.Results {
		if file := "/" + strings.TrimPrefix(result.Target, "/"); !found[file] {
			b.Errorf("only trivy finds %s", file)
		}
	}
	b.ReportMetric(float64(peak)/1024, "peak-MB")
	b.ReportMetric(float64(len(found)), "entry-files")
	b.ReportMetric(float64(len(theirs.Results)), "trivy-files")
}
