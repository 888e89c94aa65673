package cli

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/demo"
	"github.com/belay/belay/internal/render"
	"github.com/belay/belay/internal/scripted"
	"github.com/belay/belay/internal/shell"
)

func newDemoCommand(c *invocation) *cobra.Command {
	return &cobra.Command{
		Use:     "demo",
		Short:   "Take a tour in a temporary repository",
		Long:    "Runs the real agent, shell, git and store with a scripted model. It needs no key and no network, and deletes its files afterwards.",
		Example: `  belay demo`,
		Args:    requireArgs(0, 0),
		RunE:    func(*cobra.Command, []string) error { return runDemo(c) },
	}
}

func runDemo(c *invocation) error {
	tempDir, err := os.MkdirTemp("", "belay-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(tempDir)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("start the scripted model: %w", err)
	}
	server := &http.Server{Handler: scripted.New(demo.Script), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()
	// These isolate the demo from the user's keys, model and session.
	for name, value := range map[string]string{
		"ANTHROPIC_BASE_URL": "http://" + listener.Addr().String(), "ANTHROPIC_API_KEY": "scripted", "BELAY_MODEL": "anthropic/scripted", "BELAY_SESSION": "",
	} {
		if err := os.Setenv(name, value); err != nil {
			return fmt.Errorf("set %s: %w", name, err)
		}
	}
	stage := &demoStage{ctx: c.ctx, stream: c.out.stdout, stateDir: filepath.Join(tempDir, "state"), projectDir: filepath.Join(tempDir, "shop")}
	if c.out.isJSON {
		stage.stream = c.out.stderr
	}
	stage.stream.autoFlush = true
	if err := demo.Run(c.ctx, stage.projectDir, stage); err != nil {
		return err
	}
	return c.out.printJSON(struct {
		Commands [][]string `json:"commands"`
	}{stage.commands})
}

// demoStage implements demo.Stage. It runs each command in projectDir, with its own store and without the user's settings.
type demoStage struct {
	ctx                  context.Context
	stream               *stream
	stateDir, projectDir string
	commands             [][]string
}

func (d *demoStage) Say(text string) {
	d.stream.printLine("\n%s", d.stream.colorize(yellow, indentText(text, "# ")))
}

func (d *demoStage) Show(command, output string) {
	d.stream.printf("%s\n%s", d.stream.colorize(bold, "$ "+command), render.Safe(output))
}

func (d *demoStage) Belay(args ...string) error {
	d.commands = append(d.commands, args)
	d.Show("belay "+shell.Join(args), "")
	output := *d.stream
	output.isTerminal = false // This disables the pager, progress and questions.
	c := &invocation{ctx: d.ctx, out: &printer{stdout: &output, stderr: &output}, dir: d.projectDir, implicitDir: d.projectDir}
	c.open = func(ctx context.Context, opts belay.Options) (*app.Host, error) {
		return app.Open(ctx, d.stateDir, config.Config{}, opts)
	}
	if exitCode := execute(c, args); exitCode != 0 {
		return fmt.Errorf("belay %s exited with code %d", args[0], exitCode)
	}
	return nil
}
