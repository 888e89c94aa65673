package secret

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

// generateToken returns a deterministic random string, so that the source holds no credential.
func generateToken(alphabet string, length int) string {
	random := rand.New(rand.NewPCG(uint64(length), 1))
	token := make([]byte, length)
	for index := range token {
		token[index] = alphabet[random.IntN(len(alphabet))]
	}
	return string(token)
}

func generatePrivateKey(bodyLength int) string {
	label := "RSA PRIVATE" + " KEY-----\n"
	return "-----BEGIN " + label + strings.Repeat(generateToken(alphanumeric, 64)+"\n", bodyLength/64) + "-----END " + label
}

func encodeUTF16(text string, bigEndian bool) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		if bigEndian {
			unit = unit<<8 | unit>>8
		}
		encoded = append(encoded, byte(unit), byte(unit>>8))
	}
	return string(encoded)
}

func hasFinding(path, content, ruleID string) bool {
	return slices.ContainsFunc(Find(path, []byte(content)), func(finding Finding) bool { return finding.Rule == ruleID })
}

func TestFindRecognizesCredentialsInEveryEncoding(t *testing.T) {
	token := func(length int) string { return generateToken(alphanumeric, length) }
	for ruleID, text := range map[string]string{
		"github-pat":           "remote = ghp_" + token(36),
		"aws-access-token":     "id: AKIA" + generateToken("ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", 16),
		"anthropic-api-key":    `client("sk-ant-api03-` + token(93) + `AA")`,
		"generic-api-key":      "SERVICE_TOKEN =\n  '" + token(33) + "'",
		"assigned-key":         "SERVICE_TOKEN=" + generateToken("0123456789abcdef", 20),
		"jwt":                  "cookie ey" + token(30) + ".ey" + token(3000) + "." + token(43),
		"private-key":          generatePrivateKey(6400),
		"url-password":         "postgres://app:" + token(9) + "@db.internal/app",
		"quoted-password":      `SECRET_KEY = "` + token(9) + `#(!7"`,
		"unquoted-password":    "password: " + token(9) + "!7",
		"prefixed-api-key":     "use sk-" + token(48),
		"authorization-header": "Authorization: Bearer " + token(40),
	} {
		text = "first line\n" + text + "\nlast line\n"
		crlf := strings.ReplaceAll(text, "\n", "\r\n")
		for encoding, content := range map[string]string{
			"UTF-8": text, "CRLF": crlf, "UTF-16LE": encodeUTF16("\ufeff"+crlf, false), "UTF-16BE": encodeUTF16(crlf, true),
			"appended UTF-16": strings.Repeat("ascii\n", 999) + encodeUTF16(crlf, false),
			"binary":          "\x7fELF\x00\x00\x00" + text + "\x00\xff",
		} {
			if !hasFinding("file", content, ruleID) {
				t.Errorf("rule %s has no finding in %s", ruleID, encoding)
			}
			if remaining := RemoveKnown(Find("file", []byte(content)), []byte(text)); len(remaining) > 0 {
				t.Errorf("RemoveKnown kept %s in %s", remaining[0].Rule, encoding)
			}
		}
	}
}

func TestFindIgnoresOrdinarySource(t *testing.T) {
	for _, text := range []string{
		`apiKey := os.Getenv("SERVICE_API_KEY")`, "key = testEd25519PrivateKey\n", `password = "${DB_PASSWORD_1}"`,
		"postgres://user:password@localhost/db", "https://example.com:8080/a@b", `token: "your-token-here-123"`,
		"commit " + generateToken("0123456789abcdef", 40), "password = password2\n", "-----BEGIN CERTIFICATE-----\n",
	} {
		if findings := Find("main.go", []byte(text)); len(findings) > 0 {
			t.Errorf("rule %s matches %q", findings[0].Rule, text)
		}
	}
}

func TestFindSearchesEveryOffsetOfALongLine(t *testing.T) {
	filler := strings.Repeat("ghp_ ", 400)
	for offset := 0; offset < len(filler); offset += 5 {
		if !hasFinding("bundle.js", filler[:offset]+"ghp_"+generateToken(alphanumeric, 36)+" "+filler[offset:], "github-pat") {
			t.Fatalf("no finding at offset %d", offset)
		}
	}
}

func TestFindAbandonsAFileFullOfNearMisses(t *testing.T) {
	log := strings.Repeat("primary_key="+generateToken(alphanumeric, 33)+"\n", 10_000)
	findings := Find("requests.log", []byte(log+"uncommitted\n"))
	if len(findings) != 1 || findings[0].Rule != TooManyCandidates {
		t.Fatalf("expected only %s, got %d findings", TooManyCandidates, len(findings))
	}
	if len(RemoveKnown(findings, []byte(log))) != 1 {
		t.Error("RemoveKnown removed the finding, though the end of the file is not known")
	}
}

func TestRemoveKnownKeepsANewCredential(t *testing.T) {
	committed := generatePrivateKey(128)
	edited := strings.ReplaceAll(committed, "\n", "\n    ") + "ghp_" + generateToken(alphanumeric, 36)
	findings := RemoveKnown(Find("file", []byte(edited)), []byte(committed))
	if len(findings) != 1 || findings[0].Rule != "github-pat" {
		t.Errorf("expected one finding of github-pat, got %s", findings)
	}
}

// generateMatch appends a random string that expression is likely to match.
func generateMatch(text []byte, expression *syntax.Regexp, random *rand.Rand) []byte {
	switch expression.Op {
	case syntax.OpLiteral:
		return append(text, string(expression.Rune)...)
	case syntax.OpCharClass:
		for {
			character := rune(' ' + random.IntN(95))
			for bounds := range slices.Chunk(expression.Rune, 2) {
				if bounds[0] <= character && character <= bounds[1] {
					return append(text, byte(character))
				}
			}
			if random.IntN(1000) == 0 {
				return append(text, string(expression.Rune[0])...)
			}
		}
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return append(text, alphanumeric[random.IntN(len(alphanumeric))])
	case syntax.OpAlternate:
		return generateMatch(text, expression.Sub[random.IntN(len(expression.Sub))], random)
	case syntax.OpRepeat:
		for range max(expression.Min, min(expression.Max, expression.Min+random.IntN(2)*12)) {
			text = generateMatch(text, expression.Sub[0], random)
		}
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		for _, part := range expression.Sub {
			text = generateMatch(text, part, random)
		}
	}
	return text
}

// The prefilters and search windows must not hide what a rule finds in the whole text.
func TestPrefiltersAgreeWithEveryRule(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for index, r := range rules {
		for _, pattern := range []string{r.pathPattern, r.allowedSecret, r.allowedMatch, r.allowedLine} {
			regexp.MustCompile(pattern)
		}
		expression, err := syntax.Parse(r.pattern, syntax.Perl)
		if err != nil {
			t.Fatalf("parse rule %s: %v", r.id, err)
		}
		path := map[string]string{"freemius-secret-key": "a.php", "hashicorp-tf-password": "a.tf", "kubernetes-secret-yaml": "a.yml", "nuget-config-password": "nuget.config"}[r.id]
		matchCount := 0
		for attempt := 0; attempt < 400 && matchCount < 5; attempt++ {
			text := string(generateMatch(nil, expression, random))
			ruleKeywords := slices.DeleteFunc(slices.Clone(keywords[:]), func(k keyword) bool { return k.ruleIndex != index })
			if !slices.ContainsFunc(ruleKeywords, func(k keyword) bool { return strings.Contains(strings.ToLower(text), k.text) }) {
				text = fmt.Sprintf("%s %s", ruleKeywords[0].text, text)
			}
			if len(r.appendFindings(nil, []byte(text))) == 0 {
				continue
			}
			matchCount++
			if !hasFinding(path, text, r.id) {
				t.Errorf("the prefilter of rule %s rejects %q", r.id, text)
			}
		}
		if matchCount == 0 {
			t.Errorf("rule %s matches none of its generated samples", r.id)
		}
	}
}

func TestKeywordTableHasNoCollision(t *testing.T) {
	for _, k := range keywords {
		found := false
		for _, match := range findKeywords([]byte(strings.ToUpper(k.text))) {
			found = found || match == k
		}
		if !found {
			t.Errorf("keyword %q is not found", k.text)
		}
	}
}

func TestGeneratedRulesHoldNoCredential(t *testing.T) {
	source, err := os.ReadFile("rules_generated.go")
	if err != nil {
		t.Fatal(err)
	}
	if findings := Find("rules_generated.go", source); len(findings) > 0 {
		t.Errorf("rules_generated.go matches %s", findings)
	}
}
