//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/cli"
	"github.com/belay/belay/internal/failpoint"
)

const (
	// asBelay makes the test binary run as the belay command.
	asBelay = "E2E_AS_BELAY"
	// faultVar holds ACTION:NAME:N. At the Nth failpoint called NAME, or of any name if that is
	// empty, the process is killed (kill), or the write fails (full, denied).
	faultVar = "E2E_FAULT"
)

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "curl" {
		os.Exit(runAsCurl())
	}
	if os.Getenv(asBelay) != "" || len(os.Args) > 1 && (os.Args[1] == "hook" || os.Args[1] == "watch") { // Neither need get the variable.
		injectFault(os.Getenv(faultVar))
		os.Exit(cli.Main())
	}
	os.Exit(m.Run())
}

func injectFault(spec string) {
	parts := strings.Split(spec, ":")
	if len(parts) != 3 {
		return
	}
	nth, _ := strconv.ParseInt(parts[2], 10, 64)
	var seen atomic.Int64
	failpoint.Hook = func(name string) error {
		if parts[1] != "" && parts[1] != name || seen.Add(1) != nth {
			return nil
		}
		switch parts[0] {
		case "full":
			return syscall.ENOSPC
		case "denied":
			return syscall.EACCES
		}
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
}
