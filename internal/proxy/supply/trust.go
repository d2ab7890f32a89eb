package supply

import (
	"bytes"
	"cmp"
	"fmt"
	"hash/fnv"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"entry/internal/procenv"
)

// trustVar is a variable that names a file of trusted certificates.
type trustVar struct {
	name string
	// fallback lists the variables that its readers turn to when it is not set.
	fallback string
	// additive says that its readers keep their own roots besides.
	additive bool
	// onlyIfSet says that its readers fall back to another of these variables.
	onlyIfSet bool
	// setting is the key that does the same in its reader's own files, which the variable overrides.
	setting, files string
	// perURL says that the setting may hold for some servers only.
	perURL bool
}

var trustVars = [...]trustVar{
	{name: "SSL_CERT_FILE"}, // OpenSSL, Go, Python's ssl and httpx, Ruby, uv, rustls
	{name: "CURL_CA_BUNDLE", fallback: "SSL_CERT_FILE"},
	{name: "REQUESTS_CA_BUNDLE", fallback: "CURL_CA_BUNDLE"}, // pip too
	{
		name:    "GIT_SSL_CAINFO",
		setting: "sslCAInfo", files: "~/.gitconfig ~/.config/git/config /etc/gitconfig", perURL: true,
	},
	{name: "CARGO_HTTP_CAINFO", fallback: "SSL_CERT_FILE", setting: "cainfo", files: "~/.cargo/config.toml"},
	{name: "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"},
	{name: "NODE_EXTRA_CA_CERTS", additive: true}, // Bun too
	{name: "DENO_CERT", additive: true},
	{name: "PIP_CERT", onlyIfSet: true, setting: "cert", files: "~/.config/pip/pip.conf ~/.pip/pip.conf /etc/pip.conf"},
	{name: "NPM_CONFIG_CAFILE", onlyIfSet: true},
	{
		name: "npm_config_cafile", fallback: "NPM_CONFIG_CAFILE", onlyIfSet: true,
		setting: "cafile", files: "~/.npmrc PREFIX/etc/npmrc /etc/npmrc",
	},
	{name: "NIX_SSL_CERT_FILE", onlyIfSet: true},
	{name: "CODEX_CA_CERTIFICATE", onlyIfSet: true},
}

// TrustVars lists the variables that name a file of trusted certificates.
func TrustVars() (names []string) {
	for _, v := range &trustVars {
		names = append(names, v.name)
	}
	return names
}

// SystemBundles lists where the distributions keep their roots.
func SystemBundles() []string {
	return []string{
		"/etc/ssl/certs/ca-certificates.crt", // Debian, Alpine, Arch
		"/etc/pki/tls/certs/ca-bundle.crt",   // Fedora, RHEL
		"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
		"/etc/ssl/ca-bundle.pem", // SUSE
		"/etc/ssl/cert.pem",
	}
}

// trust returns the variables that make programs trust the run's authority. Most of them
// replace a program's roots, so each file holds what its readers trusted before as well.
func (p *Proxy) trust(c Client) (vars []procenv.Var, files map[string][]byte) {
	files = map[string][]byte{}
	system := c.firstBundle(SystemBundles())
	if system == nil {
		system = p.Roots
	}
	fileFor := map[string]string{} // by what went into it
	for _, v := range &trustVars {
		configured := c.configured(v)
		if v.onlyIfSet && configured == nil && procenv.Get(c.Env, v.name) == "" {
			continue
		}
		var paths []string
		for name := range strings.FieldsSeq(v.name + " " + v.fallback) {
			if value := procenv.Get(c.Env, name); value != "" {
				paths = append(paths, value)
			}
		}
		origin := fmt.Sprint(v.additive, v.perURL, paths, configured)
		if fileFor[origin] == "" {
			before := c.firstBundle(paths)
			// A file is kept as small as it was: npm parses all of it for each connection.
			if before == nil && !v.additive && (configured == nil || v.perURL) {
				before = system
			}
			content := slices.Concat(p.Authority.Certificate, before)
			for _, path := range configured {
				if more := c.firstBundle([]string{path}); !bytes.Contains(content, more) {
					content = append(content, more...)
				}
			}
			fileFor[origin] = "ca-" + hashOf(content) + ".crt"
			files[fileFor[origin]] = content
		}
		vars = append(vars, procenv.Var{Name: v.name, Value: path.Join(c.TrustDir, fileFor[origin])})
	}
	settings := c.wgetSettings(procenv.Get(vars, "SSL_CERT_FILE"))
	name := "wgetrc-" + hashOf(settings)
	files[name] = settings
	return append(vars, procenv.Var{Name: WgetVar, Value: path.Join(c.TrustDir, name)}), files
}

// WgetVar names the file that wget reads in place of /etc/wgetrc. Built with GnuTLS, as in
// Debian, wget uses HTTPS_PROXY but reads no variable that names certificates.
const WgetVar = "SYSTEM_WGETRC"

// wgetSettings returns the system's settings for wget, after a line that has it trust a file.
// Those that may hold a login are left out, since every user can read the copy.
func (c Client) wgetSettings(certificates string) []byte {
	trusting := func(file string) string { return "ca_certificate = " + file + "\n" }
	settings := []byte(trusting(certificates))
	if c.ReadFile == nil {
		return settings
	}
	system, _ := c.ReadFile(cmp.Or(procenv.Get(c.Env, WgetVar), "/etc/wgetrc"))
	for line := range strings.Lines(string(system)) {
		holds := func(word string) bool { return strings.Contains(strings.ToLower(line), word) }
		isOuterInits := line == trusting(procenv.Get(c.Env, "SSL_CERT_FILE")) // it would win, and ours holds its roots
		if holds("=") && !isOuterInits && !slices.ContainsFunc([]string{"#", "passw", "header", "@"}, holds) {
			settings = append(settings, line...)
		}
	}
	return settings
}

// RootFiles returns the files of certificates that the client's programs are told of in their own settings,
// such as ~/.npmrc. A project's settings do not count: a cloned repository must not decide who gets a key.
func (c Client) RootFiles() (paths []string) {
	for _, v := range &trustVars {
		paths = append(paths, c.configured(v)...)
	}
	return paths
}

// configured returns the files of certificates that the settings of a variable's reader name,
// unless the variable overrides them.
func (c Client) configured(v trustVar) (paths []string) {
	if procenv.Get(c.Env, v.name) != "" {
		return nil
	}
	home := procenv.Get(c.Env, "HOME")
	var files []string
	for file := range strings.FieldsSeq(v.files) {
		below, inPrefix := strings.CutPrefix(file, "PREFIX")
		if !inPrefix {
			files = append(files, inHome(file, home))
			continue
		}
		for bin := range strings.SplitSeq(procenv.Get(c.Env, "PATH"), ":") {
			files = append(files, path.Join(bin, "..", below))
		}
	}
	for _, file := range files {
		if c.ReadFile == nil || !path.IsAbs(file) {
			continue
		}
		content, _ := c.ReadFile(file)
		for line := range strings.Lines(strings.TrimPrefix(string(content), "\ufeff")) {
			key, value, _ := strings.Cut(line, "=")
			value = inHome(strings.Trim(value, " \t\r\n\"'"), home)
			if strings.EqualFold(strings.TrimSpace(key), v.setting) && path.IsAbs(value) {
				paths = append(paths, value)
			}
		}
	}
	return paths
}

func inHome(file, home string) string {
	if below, ok := strings.CutPrefix(file, "~/"); ok {
		return path.Join(home, below)
	}
	return file
}

// firstBundle returns the certificates of the first file that has any. Nothing else in
// the file is copied: it may hold a private key too, and every user can read the copy.
func (c Client) firstBundle(paths []string) []byte {
	if c.ReadFile == nil {
		return nil
	}
	for _, path := range paths {
		content, _ := c.ReadFile(path)
		certificates := make([]byte, 0, len(content)+1)
		inside := false
		for line := range bytes.Lines(bytes.TrimPrefix(content, []byte("\ufeff"))) {
			line = bytes.TrimSpace(line)
			isArmour := bytes.HasPrefix(line, []byte("-----"))
			if isArmour {
				inside = bytes.HasSuffix(line, []byte(" CERTIFICATE-----"))
			}
			if inside {
				certificates = append(append(certificates, line...), '\n')
			}
			if bytes.HasPrefix(line, []byte("-----END")) {
				inside = false
			}
		}
		if len(certificates) > 0 {
			return certificates
		}
	}
	return nil
}

// ReadRegular reads a file that the workload may have put there. It cannot be made to wait, as for a pipe.
func ReadRegular(path string) ([]byte, error) {
	const largest = 8 << 20
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, err
	}
	content := make([]byte, min(info.Size(), largest))
	n, err := io.ReadFull(file, content)
	return content[:n], err
}

// hashOf serves to name a file after its content, so that several clients can share a folder.
func hashOf(content []byte) string {
	hash := fnv.New64a()
	_, _ = hash.Write(content)
	return fmt.Sprintf("%x", hash.Sum64())
}
