// Package shell tells what a shell script would do outside its workspace. It only parses, and never runs anything.
//
// It guards against accidents and is no sandbox: it reads scripts in the workspace, but cannot see into a compiled program.
package shell

import (
	"slices"
	"strings"
)

// Loops, functions and variables can make the work of a script grow exponentially, so it is rationed.
const (
	maxDepth    = 64
	baseBudget  = 1 << 20
	byteBudget  = 16
	commandCost = 16
)

// tooComplex is the target of a script that outran the limits, since the part not read may do anything.
const tooComplex = "a script too complex to analyse"

// Analysis is what a script would do.
type Analysis struct {
	// Targets names each outside effect once, such as "POST https://example.com/send", and is empty if there is none.
	// Rewording a command keeps its target. Where the words cannot tell two effects apart, they share one.
	// A value that is only known at run time appears as $NAME or $(...).
	Targets []string
	// Commands holds the words of every simple command. A wrapper, such as sudo, is followed by what it runs.
	Commands [][]string
	// Opaque says that the script also does something that Commands does not show: it writes a file by redirection,
	// sets a variable, has a word that is not literal, defines a function, holds a carriage return or does not parse.
	Opaque bool

	proof proof
}

// An effect is what one command does outside.
type effect struct {
	targets []string
	proof   proof
}

// A proof says how a command shows that it did nothing.
type proof struct {
	codes []int
	// listsRefs is set for a git push that prints the fate of each ref.
	listsRefs bool
}

// Options describes where a script runs.
type Options struct {
	// Patterns are further commands that count as external, as word prefixes such as "make deploy". Each is its own target.
	Patterns []string
	// RootDir is the workspace. No file outside it is read, and none at all if it is empty.
	RootDir string
	// WorkingDir is the directory in which the script starts. It defaults to RootDir.
	WorkingDir string
}

// Analyze reads a bash script and the workspace's scripts that it runs, in time linear in their length.
// Those add to Targets only.
func Analyze(script string, options Options) Analysis {
	w := newWalker(baseBudget+byteBudget*len(script), options.Patterns)
	w.setWorkspace(options)
	// The parser takes a carriage return for white space and bash does not, so they may see different commands.
	w.Opaque = strings.Contains(script, "\r")
	w.walkScript(script)
	return w.Analysis
}

// FailedForCertain reports whether the script's exit code proves that none of its targets was hit.
// That takes a script with one external command, whose status is the script's own.
func (a Analysis) FailedForCertain(exitCode int) bool {
	return slices.Contains(a.proof.codes, exitCode)
}

// Rejected reports whether the script's one external command is a git push whose output shows every ref refused.
// The exit code cannot tell: git also exits with 1 when it pushed some refs and others were refused.
func (a Analysis) Rejected(exitCode int, output string) bool {
	if !a.proof.listsRefs || exitCode != 1 {
		return false
	}
	_, report, found := strings.Cut("\n"+output, "\nTo ")
	refused := false
	for line := range strings.Lines(report) {
		switch {
		case strings.HasPrefix(line, " ! [rejected]"), strings.HasPrefix(line, " ! [remote rejected]"):
			refused = true
		case strings.HasPrefix(line, " "), strings.HasPrefix(line, "fatal:"):
			return false
		}
	}
	return found && refused
}

// newEffect returns an effect whose target is the words that are not empty, and which no exit code disproves.
func newEffect(words ...string) effect {
	return effect{targets: []string{strings.Join(strings.Fields(strings.Join(words, " ")), " ")}}
}

// newProvableEffect returns the effect of a program that never passes on another's exit code. Then the shell's own codes,
// for a program that it could not find or start, are proof too.
func newProvableEffect(targets []string, codes ...int) effect {
	return effect{targets, proof{codes: append(codes, 126, 127)}}
}
