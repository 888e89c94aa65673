// Wide times belay's commands, hook, library and HTTP API on inputs of extreme shapes. The report is Markdown, on stdout.
//
// Usage:
//
//	go run ./bench/wide -belay PATH [-scenes LIST] [-work DIR] [-keep]
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

var scenes = []struct {
	name string
	run  func(*site)
}{{"tree", hugeTree}, {"directory", hugeDirectory}, {"turn", hugeTurn}, {"file", hugeFile}, {"session", longSession}, {"hooks", longHookedSession}, {"store", manySessions}}

func main() {
	log.SetFlags(0)
	binary := flag.String("belay", "belay", "the belay binary")
	chosen := flag.String("scenes", "tree,directory,turn,file,session,hooks,store", "the scenes to run")
	workDir := flag.String("work", "", "the directory to work in (default: the temporary one)")
	keep := flag.Bool("keep", false, "leave the scenes' directories, for profiling")
	flag.Parse()
	program := must(filepath.Abs(must(exec.LookPath(*binary))))
	fmt.Println("| Scene | Operation | Milliseconds |\n|---|---|---|")
	for _, scenario := range scenes {
		if slices.Contains(strings.Split(*chosen, ","), scenario.name) {
			s := newSite(scenario.name, program, must(os.MkdirTemp(*workDir, "belay-"+scenario.name+"-")))
			scenario.run(s)
			if s.belay("watch", "--stop"); !*keep {
				check(os.RemoveAll(s.base))
			}
		}
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
