package diff

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"testing"
)

func TestMerge(t *testing.T) {
	for _, tt := range []struct {
		name, base, ours, theirs string
		// The results with each side preferred. The merge is clean if they are equal.
		oursWin, theirsWin string
	}{
		{"apart", "a\nb\nc\n", "A\nb\nc\n", "a\nb\nC\n", "A\nb\nC\n", "A\nb\nC\n"},
		{"identical", "a\nb\nc\n", "A\nb\nc\n", "A\nb\nC\n", "A\nb\nC\n", "A\nb\nC\n"},
		{"bytes", "\xff\r\nb\r\nc", "\xfe\r\nb\r\nc", "\xff\r\nb\r\nC", "\xfe\r\nb\r\nC", "\xfe\r\nb\r\nC"},
		{"overlap", "a\nb\nc\nd\ne\n", "A\nb\n1\nd\ne\n", "a\nb\n2\nd\nE\n", "A\nb\n1\nd\nE\n", "A\nb\n2\nd\nE\n"},
		{"touching", "a\nb\n", "A\nb\n", "a\nB\n", "A\nb\n", "a\nB\n"},
		{"both append", "a\n", "a\nb", "a\nc\n", "a\nb", "a\nc\n"},
		{"both create", "", "a\n", "b\n", "a\n", "b\n"},
		{"emptied", "a\n", "", "b\n", "", "b\n"},
		{"binary on one side", "\x00a", "\x00a", "\x00b", "\x00b", "\x00b"},
		{"binary on both", "\x00\nb\nc\n", "\x00A\nb\nc\n", "\x00\nb\nC\n", "\x00A\nb\nc\n", "\x00\nb\nC\n"},
		{"insertion made twice", "x\n}\n", "y\n}\nf\n}\n", "x\n}\nf\n}\n", "y\n}\nf\n}\n", "x\n}\nf\n}\n"},
		{"deletion made twice", "x\na\na\na\n", "y\na\na\n", "x\na\na\n", "y\na\na\n", "x\na\na\n"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			expectedClean := tt.oursWin == tt.theirsWin
			for side, expected := range map[Side]string{Neither: tt.oursWin, Ours: tt.oursWin, Theirs: tt.theirsWin} {
				got, clean := Merge([]byte(tt.base), []byte(tt.ours), []byte(tt.theirs), side)
				refused := side == Neither && !expectedClean
				if clean != expectedClean || refused != (got == nil) || !refused && string(got) != expected {
					t.Errorf("side %d: got %q, %v; want %q, %v", side, got, clean, expected, expectedClean)
				}
			}
		})
	}
}

func gitMerge(t *testing.T, dir string, base, ours, theirs []byte, flags ...string) (merged []byte, clean bool) {
	t.Helper()
	for name, data := range map[string][]byte{"base": base, "ours": ours, "theirs": theirs} {
		put(t, dir, name, regular(string(data)))
	}
	merged, err := git(dir, slices.Concat([]string{"merge-file", "-p"}, flags, []string{"ours", "base", "theirs"})...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() > 127) {
		t.Fatal(err)
	}
	return merged, err == nil
}

// mutate makes a few random edits, taking new lines from line.
func mutate(r *rand.Rand, lines []string, line func(int) string) []string {
	lines = slices.Clone(lines)
	for range 1 + r.IntN(3) {
		at := r.IntN(len(lines) + 1)
		lines = slices.Replace(lines, at, min(at+r.IntN(3), len(lines)), generate(r.IntN(3), line)...)
	}
	return lines
}

// Where no line repeats there is one right answer, so every result must be git's.
func TestMergeAgreesWithGit(t *testing.T) {
	r, dir := seeded(), t.TempDir()
	line := func(int) string { return fmt.Sprint(r.Uint64(), []string{"", "\r", "\xff"}[r.IntN(3)]) }
	finish := func(lines []string) []byte {
		if r.IntN(8) == 0 {
			return bytes.TrimSuffix(join(lines), []byte("\n"))
		}
		return join(lines)
	}
	for range 200 {
		lines := generate(r.IntN(40), line)
		shared := lines
		if r.IntN(2) == 0 {
			shared = mutate(r, lines, line)
		}
		base, ours, theirs := finish(lines), finish(mutate(r, shared, line)), finish(mutate(r, shared, line))
		expected, expectedClean := gitMerge(t, dir, base, ours, theirs)
		side := Ours + Side(r.IntN(2))
		if !expectedClean {
			expected, _ = gitMerge(t, dir, base, ours, theirs, map[Side]string{Ours: "--ours", Theirs: "--theirs"}[side])
		}
		if got, clean := Merge(base, ours, theirs, side); clean != expectedClean || !bytes.Equal(got, expected) {
			t.Fatalf("Merge(%q, %q, %q, %d) = %q, %v; git has %q, %v", base, ours, theirs, side, got, clean, expected, expectedClean)
		}
	}
}

// Repeated lines can be aligned in more than one way, so a few verdicts may differ. Clean results must not.
func TestMergeOfRepeatedLinesAgreesWithGit(t *testing.T) {
	const rounds = 400
	r, dir := seeded(), t.TempDir()
	line := func(int) string { return []string{"", "}", fmt.Sprint(r.Uint64()), fmt.Sprint(r.Uint64())}[r.IntN(4)] }
	otherVerdicts := 0
	for range rounds {
		lines := generate(r.IntN(40), line)
		base, ours, theirs := join(lines), join(mutate(r, lines, line)), join(mutate(r, lines, line))
		expected, expectedClean := gitMerge(t, dir, base, ours, theirs)
		got, clean := Merge(base, ours, theirs, Neither)
		if clean != expectedClean {
			otherVerdicts++
		} else if clean && !bytes.Equal(got, expected) {
			t.Errorf("Merge(%q, %q, %q) = %q; git has %q", base, ours, theirs, got, expected)
		}
	}
	t.Logf("%d of %d verdicts differ from git's", otherVerdicts, rounds)
	if otherVerdicts > rounds/50 {
		t.Fail()
	}
}

func TestMergeOfManyScatteredEditsIsClean(t *testing.T) {
	r := seeded()
	base := generate(50_000, func(i int) string { return []string{fmt.Sprint(i), "}", "", fmt.Sprint(-i), "}"}[i%5] })
	var ours, theirs, expected []string
	for block := range slices.Chunk(base, 20) {
		edit := func(half []string) []string {
			return slices.Replace(slices.Clone(half), 3, 4+r.IntN(2), base[r.IntN(len(base))])
		}
		firstHalf, secondHalf := edit(block[:10]), edit(block[10:])
		ours = append(append(ours, firstHalf...), block[10:]...)
		theirs = append(append(theirs, block[:10]...), secondHalf...)
		expected = append(append(expected, firstHalf...), secondHalf...)
	}
	if got, clean := Merge(join(base), join(ours), join(theirs), Neither); !clean || !bytes.Equal(got, join(expected)) {
		t.Errorf("clean = %v with %d bytes, want the %d bytes of both sides' edits", clean, len(got), len(join(expected)))
	}
}
