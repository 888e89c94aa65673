package shell

import (
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

type example struct{ script, label string }

func examples(t testing.TB, name string) (all []example) {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	var label string
	for line := range strings.Lines(string(data)) {
		line = strings.TrimSpace(line)
		if rest, ok := strings.CutPrefix(line, "="); ok {
			label = strings.TrimSpace(rest)
		} else if line != "" && line[0] != '#' {
			all = append(all, example{strings.ReplaceAll(line, "↵", "\n"), label})
		}
	}
	return all
}

func TestTargets(t *testing.T) {
	all := examples(t, "commands.txt")
	for _, e := range all {
		if got := strings.Join(Analyze(e.script, Options{Patterns: []string{"make  deploy", "./scripts/release.sh", ""}}).Targets, " | "); got != e.label {
			t.Errorf("%s\n got %q\nwant %q", e.script, got, e.label)
		}
	}
	t.Logf("%d commands", len(all))
}

func TestAnalyzeMatchesProgramOnlyRule(t *testing.T) {
	for _, name := range []string{"semantic-release", "gh-pages"} {
		if got := Analyze("npx "+name, Options{}).Targets; !slices.Equal(got, []string{name}) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestAnalyzeScopesVariableToCommand(t *testing.T) {
	for script, expected := range map[string][]string{
		"PGHOST=localhost psql app -f a.sql":                               nil,
		"env PGHOST=localhost psql app -f a.sql":                           nil,
		"PGHOST=db; PGHOST=localhost pg_dump app | psql app":               {"write postgres://db/app"},
		"env URL=http://localhost make test; curl -d x $URL":               {"POST $URL"},
		"URL=https://example.com; URL=localhost make test; curl -d x $URL": {"POST https://example.com"},
	} {
		if got := Analyze(script, Options{}).Targets; !slices.Equal(got, expected) {
			t.Errorf("%s: got %q, want %q", script, got, expected)
		}
	}
}

func TestAnalyzeRedactsTokenInURLPath(t *testing.T) {
	const hook = "curl -d x https://hooks.example.com/T1/aBcDeFgHiJkLmNoPqRsTuVw"
	got := Analyze(hook+"1;"+hook+"2", Options{}).Targets
	if len(got) != 2 || strings.Contains(got[0]+got[1], "aBcD") {
		t.Errorf("got %q", got)
	}
}

func TestCommands(t *testing.T) {
	for script, expected := range map[string][][]string{
		`go test 'a b' "" c\ d 2>&1 | tail`: {{"go", "test", "a b", "", "c d"}, {"tail"}},
		`sudo sh -c 'ls; rm x' >/dev/null`:  {{"sudo", "sh", "-c", "ls; rm x"}, {"sh", "-c", "ls; rm x"}, {"ls"}, {"rm", "x"}},
		`find . -exec rm {} + <list`:        {{"find", ".", "-exec", "rm", "{}", "+"}, {"rm", "{}"}},
		`if [ -f a ]; then (ls); fi`:        {{"[", "-f", "a", "]"}, {"ls"}},
	} {
		if got := Analyze(script, Options{}); !reflect.DeepEqual(got.Commands, expected) || got.Opaque {
			t.Errorf("%s: got %q, opaque %v", script, got.Commands, got.Opaque)
		}
	}
}

func TestOpaque(t *testing.T) {
	for _, script := range []string{
		"ls >f", "ls &>>f", "ls >&f", "{ ls; } <>f", "A=1 ls", "A=1", "export A", "env A=1 ls", "ls $A", "ls $(pwd)", "ls *.go", "git {a,b}",
		"f() { ls; }", "ls; (", "((a=1))", "sh -c 'ls >f'", "cat f | sh", "xargs ls", "for a in b; do ls; done", "cat <<E\n$A\nE",
	} {
		if !Analyze(script, Options{}).Opaque {
			t.Errorf("%s is not opaque", script)
		}
	}
}

func TestFailedForCertain(t *testing.T) {
	const post = "curl -d x https://example.com"
	for script, expected := range map[string][]int{
		post:                          {6, 7, 127},
		"cd x && timeout 5 " + post:   {6, 7, 127},
		post + " -L":                  {127},
		post + " --retry 2":           {127},
		post + " https://example.org": {127},
		"git push":                    {127},
		post + "; " + post:            nil,
		post + " && curl localhost":   nil,
		post + " | curl localhost":    nil,
		post + " -d $(git push)":      nil,
		"xargs " + post:               nil,
		"ssh host deploy":             nil,
		"kubectl exec p -- x":         nil,
		"make deploy":                 nil,
	} {
		a := Analyze(script, Options{Patterns: []string{"make deploy"}})
		got := slices.DeleteFunc([]int{-1, 0, 1, 6, 7, 22, 28, 52, 56, 124, 127, 128}, func(code int) bool { return !a.FailedForCertain(code) })
		if !slices.Equal(got, expected) {
			t.Errorf("%s: certain on %v, want %v", script, got, expected)
		}
	}
}

func TestRejected(t *testing.T) {
	const refused = "To host:r\n ! [rejected]        main -> main (fetch first)\n"
	for output, expected := range map[string]bool{
		refused + "error: failed to push some refs\n":                                     true,
		refused + " * [new tag]         v1 -> v1\n":                                       false,
		"To host:r\n ! [remote failure]  main -> main (remote failed to report status)\n": false,
		"fatal: the remote end hung up unexpectedly\n":                                    false,
	} {
		if Analyze("git push", Options{}).Rejected(1, output) != expected || Analyze("git push -q", Options{}).Rejected(1, output) {
			t.Errorf("wrong about %q", output)
		}
	}
}

func TestWorkIsBounded(t *testing.T) {
	var calls strings.Builder
	for i := range 25 {
		fmt.Fprintf(&calls, "f%d() { f%d; f%[2]d; }\n", i, i+1)
	}
	for i, script := range []string{
		calls.String() + "f0", "a=x;" + strings.Repeat("a=$a$a;", 99), strings.Repeat("sudo ", 20_000), strings.Repeat("eval ", 20_000),
		strings.Repeat("(", 50_000), strings.Repeat("ls && ", 10_000) + "ls",
		strings.Repeat("for a in 1 2 3 4; do ", 40) + ":" + strings.Repeat("; done", 40),
	} {
		start := time.Now()
		if a := Analyze(script+"\ngit push", Options{}); len(a.Targets) == 0 || time.Since(start) > 20*time.Second {
			t.Errorf("script %d: got %q in %s", i, a.Targets, time.Since(start))
		}
	}
}

func TestRulesAreWellFormed(t *testing.T) {
	form := regexp.MustCompile(`^[a-z][\w,/.-]*( ([!>@]|\+\d|\??-[\w*/-]+|[a-z*.@][\w*,/:.-]*))*$`)
	for line := range strings.Lines(rules) {
		if !form.MatchString(strings.TrimSuffix(line, "\n")) {
			t.Errorf("malformed: %s", line)
		}
	}
}

func FuzzAnalyze(f *testing.F) {
	for _, e := range examples(f, "commands.txt") {
		f.Add(e.script)
	}
	f.Fuzz(func(t *testing.T, script string) {
		a := Analyze(script, Options{Patterns: []string{"make deploy"}})
		if a.FailedForCertain(0) || slices.Contains(a.Targets, "") || slices.ContainsFunc(a.Commands, func(c []string) bool { return len(c) == 0 }) {
			t.Errorf("got %+v", a)
		}
	})
}

// FuzzAPushIsNeverHidden checks that no text after a command, and no quoting around it, hides its target.
func FuzzAPushIsNeverHidden(f *testing.F) {
	for _, text := range []string{"", "git() { :; }", "'", "cat <<E", "$((", "\\", "}; fi"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		script := "git push\n" + text
		for _, script := range []string{script, Join([]string{"sudo", "sh", "-c", script})} {
			if a := Analyze(script, Options{}); !slices.ContainsFunc(a.Targets, func(target string) bool { return strings.HasPrefix(target, "git push") }) && isText(text) {
				t.Errorf("%q has the targets %q", script, a.Targets)
			}
		}
	})
}

// FuzzJoin checks that quoted words come back as they were, and are never taken for commands.
func FuzzJoin(f *testing.F) {
	f.Add("it's", "$(git push) `x` *")
	f.Add("", "a=b\n\\")
	f.Fuzz(func(t *testing.T, first, second string) {
		words := []string{"echo", first, second}
		if a := Analyze(Join(words), Options{}); isText(first+" "+second) && !strings.Contains(first+second, "\r") &&
			(!reflect.DeepEqual(a.Commands, [][]string{words}) || a.Opaque || len(a.Targets) > 0) {
			t.Errorf("%s gave %+v", Join(words), a)
		}
	})
}

// isText reports whether text can be part of a command that a model gives.
func isText(text string) bool { return utf8.ValidString(text) && !strings.ContainsRune(text, 0) }

// FuzzCommandsAreThoseThatBashRuns checks what approval rules rely on: a script that is not opaque runs nothing but its Commands.
func FuzzCommandsAreThoseThatBashRuns(f *testing.F) {
	bash, err := exec.LookPath("bash")
	if err != nil || exec.Command(bash, "-c", "((BASH_VERSINFO >= 4))").Run() != nil {
		f.Skip("it needs bash 4 or later")
	}
	for _, seed := range []string{"a \\\r\nb", "a \r#; b", "a #\\\nb", "a <<a\r\na\nb\na\r\n", "a 'b\n' | b && { a\\\nb; }", "a\\\\\\\nb"} {
		f.Add(seed)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, script string) {
		// These characters spell no builtin, function, path or file to write, and no program is on the PATH.
		analysis := Analyze(script, Options{})
		if strings.Trim(script, "ab \t\r\n\\'\"#;&|{}<!$") != "" || analysis.Opaque {
			return
		}
		// A name is printed without its line breaks, at which the output of two commands could mix.
		cmd := exec.Command(bash, "-c", `command_not_found_handle() { printf '%s\0' "${1//$'\n'}" >&9; }; exec 9>&1 >/dev/null; eval "$0"; wait`, script)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + dir}
		ran, _ := cmd.Output() // The script may well fail.
		for _, name := range slices.DeleteFunc(strings.Split(string(ran), "\x00"), func(name string) bool { return name == "" }) {
			if !slices.ContainsFunc(analysis.Commands, func(words []string) bool { return strings.ReplaceAll(words[0], "\n", "") == name }) {
				t.Errorf("%q runs %q, which is not among %q", script, name, analysis.Commands)
			}
		}
	})
}
