package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// site is one scene's repository and store.
type site struct {
	name, program, base, dir string
	env                      []string
	writes                   int
}

func newSite(name, program, base string) *site {
	s := &site{name: name, program: program, base: base, dir: filepath.Join(base, "project")}
	s.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + base, "BELAY_HOME=" + s.state(), "GIT_CONFIG_NOSYSTEM=1"}
	check(os.Mkdir(s.dir, 0o755))
	return s
}

func (s *site) state() string { return filepath.Join(s.base, "state") }

func (s *site) command(program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Dir, command.Env = s.dir, s.env
	return command
}

func (s *site) run(stdin, program string, args ...string) string {
	command := s.command(program, args...)
	var stderr strings.Builder
	command.Stdin, command.Stderr = strings.NewReader(stdin), &stderr
	out, err := command.Output()
	if err != nil {
		log.Fatalf("%s %q: %v\n%s", program, args, err, &stderr)
	}
	return string(out)
}

func (s *site) belay(args ...string) { s.run("", s.program, args...) }

// write gives a file new content.
func (s *site) write(path string) {
	s.writes++
	path = filepath.Join(s.dir, path)
	check(os.MkdirAll(filepath.Dir(path), 0o755))
	check(os.WriteFile(path, fmt.Appendf(nil, "%swrite %d\n", strings.Repeat("a line that stays\n", 8), s.writes), 0o644))
}

// commit makes the directory a repository with one commit, in one pack.
func (s *site) commit() {
	stream := []byte("commit refs/heads/main\ncommitter Bench <bench@example.com> 0 +0000\ndata 0\n")
	check(fs.WalkDir(os.DirFS(s.dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			content := must(os.ReadFile(filepath.Join(s.dir, path)))
			stream = append(fmt.Appendf(stream, "M 100644 inline %s\ndata %d\n", path, len(content)), content...)
		}
		return err
	}))
	s.run("", "git", "init", "-q", "-b", "main")
	s.run(string(stream), "git", "fast-import", "--quiet", "--depth=0")
	time.Sleep(1100 * time.Millisecond) // Git rereads every file that is as new as its index, to the second.
	s.run("", "git", "reset", "-q")
	s.run("", "git", "update-index", "-q", "--refresh")
	s.run("", "sync")
}

func (s *site) report(operation string, times ...time.Duration) {
	slices.Sort(times)
	fmt.Printf("| %s | %s | %.1f |\n", s.name, operation, times[len(times)/2].Seconds()*1000)
}

func timed(do func()) time.Duration {
	start := time.Now()
	do()
	return time.Since(start)
}

// repeat reports the median of a few runs of do. before, if set, comes ahead of each.
func (s *site) repeat(operation string, runs int, before, do func()) {
	var times []time.Duration
	for range runs {
		if before != nil {
			before()
		}
		times = append(times, timed(do))
	}
	s.report(operation, times...)
}

// time times commands that can be run again and again.
func (s *site) time(commands ...string) {
	for _, command := range commands {
		s.repeat(command, 3, nil, func() { s.belay(strings.Fields(command)...) })
	}
}

// once times commands that cannot.
func (s *site) once(commands ...string) {
	for _, command := range commands {
		s.repeat(command, 1, nil, func() { s.belay(strings.Fields(command)...) })
	}
}

// hook sends one of Claude Code's events, to which there must be no reply.
func (s *site) hook(fields string) {
	event := fmt.Sprintf(`{"session_id":"wide","transcript_path":%q,%s}`, filepath.Join(s.base, "wide.jsonl"), fields)
	if reply := s.run(event, s.program, "hook", "claude"); reply != "" {
		log.Fatalf("the hook replied %s", reply)
	}
}

// get times requests to the HTTP API.
func (s *site) get(paths ...string) {
	server := s.command(s.program, "ui", "--no-open", "--json")
	out := must(server.StdoutPipe())
	check(server.Start())
	var at struct{ API, Token string }
	check(json.Unmarshal(must(bufio.NewReader(out).ReadBytes('\n')), &at))
	for _, path := range paths {
		request := must(http.NewRequest(http.MethodGet, at.API+path, nil))
		request.Header.Set("Authorization", "Bearer "+at.Token)
		s.repeat("GET "+path, 3, nil, func() {
			response, err := http.DefaultClient.Do(request)
			check(err)
			defer response.Body.Close()
			if body := must(io.ReadAll(response.Body)); response.StatusCode != http.StatusOK {
				log.Printf("GET %s: %s", path, body)
				check(server.Process.Kill())
				os.Exit(1)
			}
		})
	}
	check(server.Process.Kill())
	_ = server.Wait()
}
