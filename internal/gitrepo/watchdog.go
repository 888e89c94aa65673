package gitrepo

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/process"
)

// A git process is killed, with its filters, once it has made no progress for one of these timeouts.
// Progress is CPU time or I/O of git itself, or output of a descendant.
const (
	// idleTimeout applies while the whole process tree sleeps.
	idleTimeout = 10 * time.Second
	// busyTimeout applies while a process computes or waits for a disk.
	busyTimeout = 30 * time.Second
	// streamTimeout applies while belay streams git's input or output, since git then also waits for belay.
	streamTimeout = 2 * time.Minute
	// retryTimeout applies for retryPeriod after another timeout has expired, unless git's configuration changes.
	retryTimeout, retryPeriod = time.Second, 10 * time.Minute

	sampleInterval = 500 * time.Millisecond
)

// timeoutError is the *Error of a command that the watchdog killed.
type timeoutError struct{ cause *Error }

func (e timeoutError) Error() string { return e.cause.Error() }
func (e timeoutError) Unwrap() error { return e.cause }

// IsTimeout reports whether err comes from a git command that was killed for making no progress.
func IsTimeout(err error) bool {
	_, isTimeout := errors.AsType[timeoutError](err)
	return isTimeout
}

// gitProcess is a git command with a watchdog. Its Start, Wait and Output replace those of exec.Cmd.
type gitProcess struct {
	*exec.Cmd
	repo       *Repo
	name       string
	isBuffered bool

	watchdog *time.Timer
	exited   chan struct{}
	// watching is done once the watchdog has returned, after which timeoutErr may be read.
	watching   sync.WaitGroup
	timeoutErr error
}

func (r *Repo) newGitProcess(cmd *exec.Cmd, name string) *gitProcess {
	process.Isolate(cmd)
	cmd.Cancel = func() error {
		process.KillTree(cmd.Process.Pid)
		return nil
	}
	cmd.WaitDelay = time.Second // A daemon that a filter started may keep git's standard error open.
	return &gitProcess{Cmd: cmd, repo: r, name: name, exited: make(chan struct{})}
}

// Start starts git and its watchdog.
func (p *gitProcess) Start() error {
	if p.repo.openErr != nil {
		return p.repo.openErr
	}
	if err := p.Cmd.Start(); err != nil {
		return &Error{Command: p.name, Code: -1, Message: err.Error()}
	}
	p.watching.Add(1)
	p.watchdog = time.AfterFunc(sampleInterval, func() {
		defer p.watching.Done()
		p.timeoutErr = p.watchProgress()
	})
	return nil
}

// Wait waits for git to exit. If the watchdog killed it, the error is an *Error.
func (p *gitProcess) Wait() error {
	err := p.Cmd.Wait()
	close(p.exited)
	if p.watchdog != nil && !p.watchdog.Stop() {
		p.watching.Wait()
	}
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return nil
	case p.timeoutErr != nil:
		return p.timeoutErr
	}
	return err
}

// Output runs git and returns its standard output. An exit code other than 0 is returned as an *Error.
func (p *gitProcess) Output() ([]byte, error) {
	var stdout bytes.Buffer
	var stderr boundedBuffer
	p.Stdout, p.Stderr, p.isBuffered = &stdout, &stderr, true
	if err := p.Start(); err != nil {
		return nil, err
	}
	err := p.Wait()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return stdout.Bytes(), &Error{Command: p.name, Code: exit.ExitCode(), Message: complaint(string(stderr))}
	}
	return stdout.Bytes(), err
}

// boundedBuffer keeps the last 64 KiB that were written to it.
type boundedBuffer []byte

func (b *boundedBuffer) Write(data []byte) (int, error) {
	const maxSize = 64 << 10
	*b = append(*b, data...)
	*b = (*b)[max(len(*b)-maxSize, 0):]
	return len(data), nil
}

// watchProgress samples git's process tree until git exits, and returns nil, or until a timeout expires, and kills the tree.
func (p *gitProcess) watchProgress() error {
	if err := p.repo.checkRuleFiles(); err != nil {
		process.KillTree(p.Process.Pid)
		return &Error{Command: p.name, Code: -1, Message: err.Error()}
	}
	isRetry := p.isBuffered && p.repo.hasRecentTimeout()
	ticker := time.NewTicker(sampleInterval)
	defer ticker.Stop()
	var meter progressMeter
	for {
		tree := process.ListTree(p.Process.Pid)
		meter.observe(tree)
		if timeout := p.chooseTimeout(tree, isRetry, meter.idleTime); meter.stalledTime >= timeout {
			process.KillTree(p.Process.Pid)
			if !isRetry {
				p.repo.recordTimeout()
			}
			return timeoutError{&Error{Command: p.name, Code: -1, Message: describeTimeout(tree, meter.stalledTime)}}
		}
		select {
		case <-p.exited:
			return nil
		case <-ticker.C:
		}
	}
}

func (p *gitProcess) chooseTimeout(tree []process.Info, isRetry bool, idleTime time.Duration) time.Duration {
	const uninspectableTimeout = 10 * time.Minute
	switch {
	case len(tree) == 0:
		return uninspectableTimeout
	case !p.isBuffered:
		return streamTimeout
	case isRetry && !tree[0].IsRunnable:
		return retryTimeout
	case idleTime >= idleTimeout:
		return idleTimeout
	}
	return busyTimeout
}

func describeTimeout(tree []process.Info, elapsed time.Duration) string {
	message := fmt.Sprintf("killed after %s without progress", elapsed)
	var names []string
	for _, info := range tree[min(1, len(tree)):min(4, len(tree))] {
		names = append(names, fmt.Sprintf("%q", info.Name))
	}
	if len(names) == 0 {
		return message
	}
	return message + " in a filter or helper process (" + strings.Join(names, ", ") + ")"
}

// progressMeter counts time in samples, so time during which belay is suspended does not count.
type progressMeter struct {
	// stalledTime is the time since the last progress, and idleTime the time since any process last worked.
	stalledTime, idleTime time.Duration
	// git and descendants are the counters at the last progress.
	git, descendants process.Info
	activity         process.ActivityMonitor
}

// observe takes a sample of git's process tree. The thresholds exclude a filter that only polls or prints a status line.
func (m *progressMeter) observe(tree []process.Info) {
	const minGitCPUTime, minGitBytes, minDescendantBytes = 50 * time.Millisecond, 256, 64 << 10
	m.stalledTime += sampleInterval
	m.idleTime += sampleInterval
	if len(tree) == 0 {
		return
	}
	if m.activity.Observe(tree) {
		m.idleTime = 0
	}
	git, descendants := tree[0], process.SumUsage(tree[1:])
	gitBytes := git.BytesRead + git.BytesWritten - m.git.BytesRead - m.git.BytesWritten
	if git.CPUTime-m.git.CPUTime >= minGitCPUTime || gitBytes >= minGitBytes || descendants.BytesWritten-m.descendants.BytesWritten >= minDescendantBytes {
		m.stalledTime, m.idleTime, m.git, m.descendants = 0, 0, git, descendants
	}
}

// checkRuleFiles returns an error if one of the files that most git commands read is a special file. A command that is slow then is blocked on it.
func (r *Repo) checkRuleFiles() error {
	return rejectSpecialFiles(
		r.Config.ExcludesFile, r.Config.AttributesFile, filepath.Join(r.CommonDir, "info", "exclude"), filepath.Join(r.CommonDir, "info", "attributes"),
		filepath.Join(r.CommonDir, "packed-refs"), filepath.Join(r.RootDir, ".gitignore"), filepath.Join(r.RootDir, ".gitattributes"))
}

// getTimeoutMarkerPath returns the file that holds the configuration's digest at the last timeout, which is its mtime.
func (r *Repo) getTimeoutMarkerPath() string { return filepath.Join(r.scratch, "git-timeout") }

func (r *Repo) recordTimeout() {
	if r.scratch != "" {
		_ = os.WriteFile(r.getTimeoutMarkerPath(), []byte(r.Config.Digest+"\n"), 0o600) // Without it, the next call waits for the full timeout.
	}
}

func (r *Repo) hasRecentTimeout() bool {
	if r.scratch == "" {
		return false
	}
	fileStat, err := disk.Stat(r.getTimeoutMarkerPath())
	if err != nil || time.Since(time.Unix(0, fileStat.Mtime)).Abs() > retryPeriod {
		return false
	}
	marker, _ := disk.ReadRegular(r.getTimeoutMarkerPath())
	return string(marker) == r.Config.Digest+"\n"
}
