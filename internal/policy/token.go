package policy

import "strings"

// shortestToken is the least that any issuer's token has after its prefix.
const shortestToken = 16

// issuers lists the prefixes that only tokens have.
var issuers = [...]string{
	"ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "glptt-", "gldt-", "glrt-", "glcbt-", "gloas-", "glsa_", "GR1348941",
	"sk-ant-", "sk-proj-", "sk-svcacct-", "sk-admin-", "sk-or-v1-", "sk-lf-", "sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_",
	"xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xoxe-", "xoxc-", "xoxd-", "xapp-1-", "GOCSPX-", "AIzaSy", "pypi-AgE", "dckr_pat_", "dckr_oat_",
	"AGE-SECRET-KEY-1", "tskey-", "ops_eyJ", "shpat_", "shpss_", "shpca_", "shppa_", "dop_v1_", "doo_v1_", "dor_v1_", "sq0atp-", "sq0csp-",
	"xkeysib-", "xsmtpsib-", "lin_api_", "sb_secret_", "sntrys_", "sntryu_", "pscale_tkn_", "pscale_pw_", "lsv2_pt_", "lsv2_sk_", "ATATT3", "ATCTT3",
	"NRAK-", "NRII-", "PMAK-", "nvapi-", "glc_eyJ", "IQoJb3JpZ2lu", "FwoGZXIvYXdz", "ABSKQmVkcm9j", "b3BlbnNzaC1rZXktdjE", "PuTTY-User-Key-File",
	"SWMTKN-1-", "APA91b",
	// The start of an Ed25519, X25519 or elliptic-curve private key in DER.
	"MC4CAQAwBQYDK2V", "MHcCAQEEI", "MHQCAQEEI", "MIGHAgEAMBMG", "MIGTAgEAMBMG",
}

// likelyIssuers lists the prefixes that words have too, so random text must follow.
var likelyIssuers = [...]string{
	"sk-", "sk_", "hf_", "npm_", "gsk_", "xai-", "pplx-", "r8_", "fw_", "csk-", "tvly-", "pcsk_", "jina_", "re_", "key-", "secret_", "ntn_", "sbp_", "phx_",
	"dapi", "pul-", "rubygems_", "nfp_", "rnd_", "fo1_", "fm2_", "figd_", "bkua_", "CCIPAT_", "AKCp", "cmVmdGtu", "sqp_", "squ_", "sqa_", "hcaik_",
	"pat-na1-", "pat-eu1-", "tr_dev_", "tr_prod_", "signkey-", "e2b_", "apify_api_", "AVNS_", "npg_", "ABSK", "EAAA", "claim-", "xprv", "nsec1",
}

// dottedIssuers lists the prefixes whose tokens hold dots.
var dottedIssuers = [...]string{"SG.", "ya29.", "hvs.", "hvb.", "dp.st.", "dp.pt.", "dp.sa.", "dt0c01.", "sk.eyJ", "sl.u."}

// atToken recognises a token that starts with the word text[start:end].
func atToken(text string, start, end int) finding {
	var form Form
	word := text[start:end]
	dotted := end < len(text) && text[end] == '.'
	// Base64 goes on after a + or a slash.
	encoded := word
	if len(word) < 32 && end < len(text) && among(text[end], "+/") {
		encoded = text[start : end+span(text[end:min(len(text), start+32)], alnum|joiner, "+/")]
	}
	switch {
	case len(word) >= 10 && len(encoded) > len(word) && hasIssuer(issuers[:], encoded, false) && only(word, alnum, ""):
		form = IssuedToken
	case len(encoded) >= shortestToken && isPrivateDER(encoded) && !isInsideBase64(text, start):
		form = PrivateKey
	case len(word) < shortestToken && !dotted:
		if !isTelegramToken(word, text[end:]) && !isEntraSecret(word, text[end:]) {
			return finding{}
		}
		form, end = IssuedToken, end+1
	case dotted && isJWT(text[start:]):
		form = WebToken
	case dotted && (strings.HasPrefix(text[end:], ".atlasv1.") || len(word) <= 6 && hasIssuer(dottedIssuers[:], text[start:min(len(text), start+48)], true)):
		form = IssuedToken
	case dotted && (isDiscordToken(word, text[end:]) || isAirtableToken(word, text[end:])):
		form = IssuedToken
	case len(word) < shortestToken:
		return finding{}
	case isAWSKeyID(word), hasIssuer(issuers[:], word, false), hasIssuer(likelyIssuers[:], word, true) && !isInsideBase64(text, start):
		form = IssuedToken
	default:
		return finding{}
	}
	end += span(text[end:], alnum, "_-.~+=")
	return finding{form, strings.TrimRight(text[start:end], "."), end}
}

func hasIssuer(prefixes []string, word string, random bool) bool {
	if !index.startsIssuer.has(word) {
		return false
	}
	for _, prefix := range prefixes {
		if prefix[0] != word[0] || !strings.HasPrefix(word, prefix) {
			continue
		}
		body := word[len(prefix):min(len(word), sample)]
		body = body[:span(body, alnum, "_-.")]
		if !random && len(word) >= 19 || len(body) >= shortestToken && (2*randomBytes(body) > len(body) || span(body, alnum, "") >= 32) {
			return true
		}
	}
	return false
}

// isInsideBase64 keeps the lines of a certificate from matching a short prefix by chance.
func isInsideBase64(text string, start int) bool {
	return start > 0 && strings.IndexByte("+/\n", text[start-1]) >= 0 && span(text[start:], alnum, "") > 4
}

func isAWSKeyID(word string) bool {
	return len(word) == 20 && (word[:4] == "AKIA" || word[:4] == "ASIA") && only(word, upper|digit, "")
}

// isJWT accepts a JSON header in base64, a dot, and at least one more part.
func isJWT(s string) bool {
	if !strings.HasPrefix(s, "eyJ") {
		return false
	}
	header := span(s, alnum, "_-")
	return header >= 10 && span(s[header:min(len(s), header+12)], alnum, "_-.") == 12
}

// isPrivateDER accepts a long DER sequence that starts with a version number,
// as RSA, PKCS #8 and PKCS #12 do and certificates and public keys do not.
func isPrivateDER(word string) bool {
	return strings.HasPrefix(word, "MII") && startsWith(word[6:], "IBAA", "IBAD", "IBAz")
}

func isTelegramToken(word, rest string) bool {
	return strings.HasPrefix(rest, ":AA") && spanBack(word, digit, "") >= 8 && span(rest[1:], alnum, "_-") >= 34
}

func isEntraSecret(word, rest string) bool {
	return len(word) == 5 && word[4] == 'Q' && classOf(word[3]) == digit && strings.HasPrefix(rest, "~") && span(rest, alnum, "_~.-") >= 32
}

// isDiscordToken accepts a numeric id in base64, six characters and a signature, joined by dots.
func isDiscordToken(word, rest string) bool {
	return len(word) >= 23 && len(word) <= 28 && among(word[0], "MNO") && len(rest) >= 35 && rest[7] == '.' &&
		only(rest[1:7], alnum|joiner, "") && only(rest[8:35], alnum|joiner, "") && isOpaque(word+rest[:35])
}

func isAirtableToken(word, rest string) bool {
	return len(word) == 17 && strings.HasPrefix(word, "pat") && len(rest) > 64 && isHex(rest[1:65])
}
