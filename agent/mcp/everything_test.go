//go:build integration

package mcp

import (
	"bufio"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/belay/belay"
)

// onLoopback is loaded into the reference server, which would listen on every interface, to keep it to a free loopback port.
const onLoopback = `const {Server} = require("net"), listen = Server.prototype.listen;
Server.prototype.listen = function () { return listen.call(this, 0, "127.0.0.1", () => console.log("port", this.address().port)) }`

func everythingOverHTTP(t *testing.T, program string, env []string) (url string) {
	t.Helper()
	preload := filepath.Join(t.TempDir(), "loopback.cjs")
	if err := os.WriteFile(preload, []byte(onLoopback), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), program, "streamableHttp")
	cmd.Env = append([]string{"NODE_OPTIONS=--require " + strconv.Quote(preload)}, env...)
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	ports := make(chan string, 1)
	go func() {
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			if port, ok := strings.CutPrefix(lines.Text(), "port "); ok {
				ports <- port
			}
		}
	}()
	return "http://" + net.JoinHostPort("127.0.0.1", receive(t, ports)) + "/mcp"
}

func TestEverything(t *testing.T) {
	program := os.Getenv("BELAY_TEST_MCP_EVERYTHING")
	if program == "" {
		t.Fatal("set BELAY_TEST_MCP_EVERYTHING to the program of @modelcontextprotocol/server-everything")
	}
	env := []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
	set, reports := connect(t, Server{Name: "stdio", Command: []string{program, "stdio"}, Env: env},
		Server{Name: "http", URL: everythingOverHTTP(t, program, env)})
	for _, server := range []string{"stdio__", "http__"} {
		for _, c := range []struct {
			tool, input, expected string
			class                 belay.Class
			fails                 bool
		}{
			{"echo", `{"message":"hi"}`, "Echo: hi", belay.ClassRead, false},
			{"get-sum", `{"a":"x"}`, "Invalid", belay.ClassRead, true},
			{"get-tiny-image", ``, "[Image not shown: image/png", belay.ClassRead, false},
			{"get-structured-content", `{"location":"Chicago"}`, "temperature", belay.ClassRead, false},
			{"get-resource-links", `{"count":1}`, "[Link to the resource", belay.ClassRead, false},
			{"toggle-simulated-logging", ``, "Started", belay.ClassExternal, false},
		} {
			action := prepare(t, set, server+c.tool, c.input)
			if got, err := action.Run(t.Context()); !strings.Contains(got, c.expected) || (err != nil) != c.fails || action.Class != c.class {
				t.Errorf("%s%s: got %v, %q, %v", server, c.tool, action.Class, got, err)
			}
		}
	}
	if len(reports) > 0 {
		t.Error(<-reports)
	}
}
