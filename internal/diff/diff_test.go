package diff

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func seeded() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

func join(lines []string) []byte { return []byte(strings.Join(lines, "")) }

func generate(n int, line func(i int) string) []string {
	lines := make([]string, n)
	for i := range lines {
		lines[i] = line(i) + "\n"
	}
	return lines
}

func commonLength(a, b []string) int {
	row := make([]int, len(b)+1)
	for _, line := range a {
		above := slices.Clone(row)
		for j := range b {
			row[j+1] = max(row[j], above[j+1])
			if line == b[j] {
				row[j+1] = above[j] + 1
			}
		}
	}
	return row[len(b)]
}

// checkedCost returns the number of lines that compare changes, once it has seen that the changes are right.
func checkedCost(t *testing.T, before, after []string) int {
	t.Helper()
	changes := compare(before, after)
	whole := region{end: len(before)}
	if !slices.Equal(whole.apply(before, changes), after) {
		t.Fatalf("the changes do not turn %.200q into %.200q", join(before), join(after))
	}
	cost := 0
	for _, c := range changes {
		cost += len(c.removed) + len(c.added)
	}
	return cost
}

func TestCompareIsMinimal(t *testing.T) {
	r := seeded()
	for range 5000 {
		kinds := 1 + r.IntN(8)
		line := func(int) string { return fmt.Sprint(r.IntN(kinds)) }
		a, b := generate(r.IntN(30), line), generate(r.IntN(30), line)
		if got, expected := checkedCost(t, a, b), len(a)+len(b)-2*commonLength(a, b); got != expected {
			t.Fatalf("%q to %q changes %d lines, want %d", a, b, got, expected)
		}
	}
}

func TestCompareStaysTightOnLargeFiles(t *testing.T) {
	r := seeded()
	for name, line := range map[string]func(int) string{
		"unique":   func(i int) string { return fmt.Sprint(i) },
		"code":     func(i int) string { return []string{"", "}", fmt.Sprint(i)}[r.IntN(3)] },
		"few":      func(int) string { return fmt.Sprint(r.IntN(4)) },
		"periodic": func(i int) string { return fmt.Sprint(i % 7) },
	} {
		t.Run(name, func(t *testing.T) {
			before := generate(60_000, line)
			var after []string
			edits := 0
			for _, line := range before {
				switch r.IntN(40) {
				case 0:
					edits++
				case 1:
					edits++
					after = append(after, before[r.IntN(len(before))], line)
				default:
					after = append(after, line)
				}
			}
			if cost := checkedCost(t, before, after); cost > edits*102/100 {
				t.Errorf("%d lines changed for %d edits", cost, edits)
			}
		})
	}
}

func TestCompareFindsALargeMove(t *testing.T) {
	before := generate(20_000, func(i int) string { return fmt.Sprint(i) })
	if cost := checkedCost(t, before, slices.Concat(before[3000:], before[:3000])); cost != 6000 {
		t.Errorf("%d lines changed, want 6000", cost)
	}
}

func TestCompareUnrelatedTexts(t *testing.T) {
	r := seeded()
	line := func(int) string { return fmt.Sprint(r.IntN(50)) }
	for _, size := range []pair{{5000, 5000}, {5000, 20}, {20, 5000}, {250_000, 250_000}} {
		if cost := checkedCost(t, generate(size.a, line), generate(size.b, line)); cost >= size.a+size.b {
			t.Errorf("sizes %v: no line in common", size)
		}
	}
}

func TestCount(t *testing.T) {
	for _, tt := range []struct {
		before, after  string
		added, removed int
		binary         bool
	}{
		{"", "", 0, 0, false},
		{"", "a\nb", 2, 0, false},
		{"a\nb\nc\n", "a\nc\n", 0, 1, false},
		{"a", "a\n", 1, 1, false},
		{"a\n", "a\r\n", 1, 1, false},
		{"a\n", "a\x00", 0, 0, true},
		{"", strings.Repeat("a", sniffLen) + "\x00", 1, 0, false},
	} {
		added, removed, binary := Count([]byte(tt.before), []byte(tt.after))
		if added != tt.added || removed != tt.removed || binary != tt.binary {
			t.Errorf("Count(%q, %.20q) = %d, %d, %v", tt.before, tt.after, added, removed, binary)
		}
	}
}

func TestQuotePath(t *testing.T) {
	for path, expected := range map[string]string{
		"a b/c.go":   "a b/c.go",
		"日本語\ufffd":  "日本語\ufffd",
		"a\"b\\c":    `"a\"b\\c"`,
		"é\n\t":      `"é\n\t"`,
		"\xff\x1b[m": `"\377\033[m"`,
		"a\u202eb":   `"a\342\200\256b"`,
	} {
		if got := QuotePath(path); got != expected {
			t.Errorf("QuotePath(%q) = %s, want %s", path, got, expected)
		}
	}
}
