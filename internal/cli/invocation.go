package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/disk"
)

// invocation is the context that all commands share: the streams, the global flags, and the store once it is open.
type invocation struct {
	ctx   context.Context
	stdin io.Reader
	out   *printer
	// dir and sessionName are the flags -C and --session.
	dir, sessionName string
	// implicitDir is the value of dir that a suggested command need not repeat. Only the demo sets it.
	implicitDir string

	open     app.Opener
	host     *app.Host
	selector *app.Selector

	// canForward permits the workspace's daemon to run the command.
	canForward bool
	// isParsed is set once the arguments have been accepted.
	isParsed bool
	// exitCode applies if the command returns no error.
	exitCode int
}

// finish closes the store and the output, reports err, and returns the exit code.
func (c *invocation) finish(err error) int {
	if c.host != nil {
		err = errors.Join(err, c.host.Close())
	}
	if err != nil {
		c.reportError(err)
	}
	if err := c.out.stdout.close(); err != nil && c.exitCode == 0 {
		c.reportError(err)
	}
	return c.exitCode
}

func (c *invocation) reportError(err error) {
	c.exitCode = getExitCode(c.ctx, err)
	if c.selector != nil {
		err = c.selector.ExplainError(err)
	}
	printError(c.out, err, c.exitCode)
}

// watchInProcess makes a long-running command host the watcher instead of starting a daemon. It must precede openHost.
func (c *invocation) watchInProcess() {
	if c.implicitDir == "" { // The demo has a store of its own.
		c.open = app.OpenUsers
	}
}

// openHost sets c.host on its first call.
func (c *invocation) openHost() (err error) {
	if c.host != nil {
		return nil
	}
	opts := belay.Options{Warn: c.out.warn}
	if c.out.stderr.isTerminal {
		opts.Progress = (&progressMeter{stream: c.out.stderr}).update
	}
	c.host, err = c.open(c.ctx, opts)
	return err
}

// openWorkspace returns the workspace that contains the working directory. It sets c.host and c.selector on its first call.
func (c *invocation) openWorkspace() (*belay.Workspace, error) {
	if c.selector == nil {
		if err := c.openHost(); err != nil {
			return nil, err
		}
		workspace, err := c.host.Workspace(c.ctx, cmp.Or(c.dir, "."))
		if err != nil {
			return nil, err
		}
		c.selector = &app.Selector{Workspace: workspace, Name: cmp.Or(c.sessionName, os.Getenv("BELAY_SESSION")), Warn: c.out.warn}
	}
	return c.selector.Workspace, nil
}

// openTargetWorkspace is openWorkspace, except that it returns the workspace of the session that the user named, if any.
func (c *invocation) openTargetWorkspace() (*belay.Workspace, error) {
	if _, err := c.openWorkspace(); err != nil {
		return nil, err
	}
	return c.selector.GetTargetWorkspace(c.ctx)
}

// openSession returns the selected session.
func (c *invocation) openSession(access app.Access) (*belay.Session, error) {
	if _, err := c.openWorkspace(); err != nil {
		return nil, err
	}
	return c.selector.GetSession(c.ctx, access)
}

// openPoint returns the target workspace and the point called name.
func (c *invocation) openPoint(name string, access app.Access) (*belay.Workspace, belay.Point, error) {
	workspace, err := c.openTargetWorkspace()
	if err != nil {
		return nil, belay.Point{}, err
	}
	point, err := c.selector.NewResolver(c.ctx, workspace, access).ResolvePoint(c.ctx, name)
	return workspace, point, err
}

// openSessionAt returns the point args[0] and its session. If args is empty, it returns the selected session and a nil point.
func (c *invocation) openSessionAt(args []string) (*belay.Session, *belay.Point, error) {
	if len(args) == 0 {
		session, err := c.openSession(app.ForWrite)
		return session, nil, err
	}
	if _, err := c.openWorkspace(); err != nil {
		return nil, nil, err
	}
	return c.selector.ResolveSessionPoint(c.ctx, args[0])
}

// resolvePath applies -C to a relative path. An empty path, as of an unset flag, stays empty.
func (c *invocation) resolvePath(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.dir, path)
}

// resolveWorkspacePaths converts path arguments to paths relative to the workspace root. It does not follow a final symbolic link.
func (c *invocation) resolveWorkspacePaths(args []string) ([]string, error) {
	if len(args) == 0 {
		return nil, nil
	}
	workspace, err := c.openWorkspace()
	if err != nil {
		return nil, err
	}
	baseDir, err := disk.Resolve(c.dir)
	if err != nil {
		return nil, err
	}
	paths := make([]string, len(args))
	for i, path := range args {
		if path == "" {
			return nil, newUsageError("a path is empty")
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(baseDir, path)
		} else if parentDir, err := disk.Resolve(filepath.Dir(path)); err == nil {
			path = filepath.Join(parentDir, filepath.Base(path))
		}
		relativePath, isInside := disk.Within(workspace.Dir(), path)
		if !isInside {
			return nil, newUsageError("%s is outside the workspace %s", args[i], workspace.Dir())
		}
		paths[i] = relativePath
	}
	return paths, nil
}
