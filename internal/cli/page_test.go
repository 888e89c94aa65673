//go:build unix

package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
)

// page is a Markdown file, taken apart.
type page struct {
	// name is relative to the top of the repository.
	name string
	// prose is what is outside the fences.
	prose   string
	scripts []script
}

// script holds the commands of one fenced block.
type script struct {
	line int
	text string
}

// manual returns every page at the top of the repository and in docs.
func manual(t *testing.T) (pages []page) {
	t.Helper()
	atRoot, _ := filepath.Glob(filepath.Join(rootDir, "*.md"))
	inDocs, _ := filepath.Glob(filepath.Join(rootDir, "docs", "*.md"))
	if len(atRoot) == 0 || len(inDocs) == 0 {
		t.Fatalf("the manual is not in %s", rootDir)
	}
	for _, path := range slices.Concat(atRoot, inDocs) {
		pages = append(pages, readPage(t, strings.TrimPrefix(path, rootDir+"/")))
	}
	return pages
}

func readPage(t *testing.T, name string) page {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(rootDir, name))
	if err != nil {
		t.Fatal(err)
	}
	return parsePage(name, string(data))
}

func parsePage(name, text string) page {
	p, language, fenced := page{name: name}, "", false
	for i, line := range strings.SplitAfter(text, "\n") {
		info, isFence := strings.CutPrefix(strings.TrimSpace(line), "```")
		command, prompted := strings.CutPrefix(strings.TrimLeft(line, " "), "$ ")
		switch {
		case isFence:
			language, fenced = info, !fenced
			if fenced && slices.Contains([]string{"sh", "bash", "shell", "console", ""}, language) {
				p.scripts = append(p.scripts, script{line: i + 1})
			}
		case !fenced:
			p.prose += line
		case language == "sh", language == "bash", language == "shell":
			p.scripts[len(p.scripts)-1].text += line
		case prompted && (language == "console" || language == ""):
			p.scripts[len(p.scripts)-1].text += command
		}
	}
	return p
}

var (
	codeSpan = regexp.MustCompile("`([^`]+)`")
	link     = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.+)$`)
)

func matches(pattern *regexp.Regexp, text string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// anchor returns the fragment that GitHub gives a heading.
func anchor(heading string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == ' ':
			return '-'
		case r == '-', r == '_', unicode.IsLetter(r), unicode.IsDigit(r):
			return unicode.ToLower(r)
		}
		return -1
	}, heading)
}

// brokenLinks lists the relative links that lead to no file, or to no heading.
func (p page) brokenLinks(t *testing.T) (broken []string) {
	t.Helper()
	for _, target := range matches(link, codeSpan.ReplaceAllString(p.prose, "")) {
		if strings.Contains(target, ":") {
			continue
		}
		file, fragment, _ := strings.Cut(target, "#")
		name, to := filepath.Join(filepath.Dir(p.name), file), p
		if _, err := os.Stat(filepath.Join(rootDir, name)); err != nil {
			broken = append(broken, target)
			continue
		} else if filepath.Ext(file) == ".md" {
			to = readPage(t, name)
		} else if file != "" {
			continue
		}
		if fragment != "" && !slices.ContainsFunc(matches(heading, to.prose), func(h string) bool { return anchor(h) == fragment }) {
			broken = append(broken, target)
		}
	}
	return broken
}
