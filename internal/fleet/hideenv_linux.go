package fleet

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const handoverVariable = "BELAY_FLEET_ENVIRONMENT_FD"

// hideEnvironment keeps the process's environment from its tools. /proc/PID/environ shows what a process started with,
// whatever it has unset since. So the process starts again with none, and gets it back through a file in memory.
// It also shuts other processes of the same user out of its memory and its descriptors.
func hideEnvironment() error {
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("shut tools out of the worker's memory: %w", err)
	}
	if fd, err := strconv.Atoi(os.Getenv(handoverVariable)); err == nil {
		return restoreEnvironment(os.NewFile(uintptr(fd), "the environment"))
	}
	return fmt.Errorf("start the worker again without its environment: %w", startAgain())
}

// startAgain returns only if it fails.
func startAgain() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	fd, err := unix.MemfdCreate("environment", 0)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), "the environment")
	defer file.Close()
	if _, err := file.WriteAt([]byte(strings.Join(os.Environ(), "\x00")), 0); err != nil {
		return err
	}
	kept := []string{handoverVariable + "=" + strconv.Itoa(fd)}
	for _, name := range []string{"GODEBUG", "GOGC", "GOMAXPROCS", "GOMEMLIMIT", "GOTRACEBACK", "TZ"} { // These are read before main runs.
		if value, set := os.LookupEnv(name); set {
			kept = append(kept, name+"="+value)
		}
	}
	return unix.Exec(self, os.Args, kept)
}

func restoreEnvironment(file *os.File) error {
	defer file.Close()
	data, err := io.ReadAll(file)
	for entry := range strings.SplitSeq(string(data), "\x00") {
		if name, value, _ := strings.Cut(entry, "="); name != "" && err == nil {
			err = os.Setenv(name, value)
		}
	}
	return err
}
