package cli

import (
	"bytes"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/render"
)

func newShowCommand(c *invocation) *cobra.Command {
	return &cobra.Command{
		Use:     "show POINT [PATH]",
		Short:   "Print a point's conversation, or a file as it was",
		Example: "  belay show fix/3.2\n  belay show 3 src/main.go",
		Args:    requireArgs(1, 2),
		RunE:    func(_ *cobra.Command, args []string) error { return runShow(c, args) },
	}
}

func runShow(c *invocation, args []string) error {
	workspace, point, err := c.openPoint(args[0], app.ForRead)
	if err != nil {
		return err
	}
	if len(args) == 1 {
		return showConversation(c, workspace, point)
	}
	paths, err := c.resolveWorkspacePaths(args[1:])
	if err != nil {
		return err
	}
	return ignoreBrokenPipe(showFile(c, workspace, point, paths[0]))
}

func showFile(c *invocation, workspace *belay.Workspace, point belay.Point, path string) error {
	stdout := c.out.stdout
	if !c.out.isJSON && !stdout.isTerminal {
		return workspace.CopyFile(c.ctx, stdout, point, path)
	}
	var content bytes.Buffer
	if err := workspace.CopyFile(c.ctx, &content, point, path); err != nil {
		return err
	}
	if !c.out.isJSON {
		stdout.startPager()
		stdout.printf("%s", render.Safe(content.String()))
		return nil
	}
	view := struct {
		ID      string  `json:"id"`
		Path    string  `json:"path"`
		Content *string `json:"content,omitempty"`
		Base64  []byte  `json:"base64,omitempty"`
	}{point.ID, path, nil, content.Bytes()}
	if utf8.Valid(view.Base64) {
		view.Content, view.Base64 = new(content.String()), nil
	}
	return c.out.printJSON(view)
}

func showConversation(c *invocation, workspace *belay.Workspace, point belay.Point) error {
	messages, err := c.host.ReadConversation(c.ctx, workspace, point)
	if err != nil {
		return err
	}
	out := c.out
	if out.isJSON {
		return out.printJSON(struct {
			belay.Point
			Messages []agent.Message `json:"messages"`
		}{point, messages})
	}
	out.stdout.startPager()
	out.printLine("%s %s", out.colorize(bold, point.ID), out.colorize(dim, strings.TrimSpace(point.Time.Format(time.DateTime)+" "+render.OneLine(point.Label, 200))))
	for _, message := range messages {
		printMessage(out, message)
	}
	if point.Prompt != "" {
		out.printLine("\n%s\n%s", out.colorize(dim, "The turn's prompt comes after this point:"), indentText(render.Safe(point.Prompt), "  "))
	}
	return nil
}

func printMessage(out *printer, message agent.Message) {
	role := render.OneLine(string(message.Role), 20)
	if message.Notice {
		role = "belay"
	}
	if message.Failed {
		role += " (failed)"
	}
	out.printLine("\n%s", out.colorize(cyan, role+":"))
	if message.Text != "" {
		out.printLine("%s", indentText(render.Safe(message.Text), "  "))
	}
	for _, attachment := range message.Attachments {
		out.printLine("  attached: %s (%s)", render.OneLine(attachment.Name, 100), formatSize(int64(len(attachment.Data))))
	}
	for _, call := range message.Calls {
		if call.Tool == "bash" {
			call.Input = render.Subject(call.Input)
		}
		out.printLine("%s", indentText(out.colorize(bold, render.OneLine(call.Tool, 70))+" "+render.Safe(call.Input), "  "))
	}
}
