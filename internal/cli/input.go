package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/config"
)

// prompter asks questions on the terminal.
type prompter struct {
	stdin io.Reader
	out   *printer
	// lines yields standard input from the first question on.
	lines chan string
}

// newPrompter returns nil unless standard input and standard error are terminals.
func newPrompter(c *invocation) *prompter {
	if !isTerminal(c.stdin) || !c.out.stderr.isTerminal {
		return nil
	}
	return &prompter{stdin: c.stdin, out: c.out}
}

func (p *prompter) askDecision(ctx context.Context, request belay.Request) (belay.Decision, error) {
	p.out.stdout.flush()
	p.out.stderr.printLine("%s", formatRequest(p.out.stderr, request))
	if request.Kind == belay.Approval {
		isApproved, err := p.askConfirmation(ctx, "Allow it?")
		return belay.Decision{Yes: isApproved}, err
	}
	answer, err := p.readLine(ctx, "Your answer (empty to decline): ")
	return belay.Decision{Yes: answer != "", Text: answer}, err
}

// askConfirmation returns true only for the answers "y" and "yes".
func (p *prompter) askConfirmation(ctx context.Context, question string) (bool, error) {
	answer, err := p.readLine(ctx, question+" [y/N] ")
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes"), err
}

// readLine prints prompt and returns the next line. It discards the lines that were typed before prompt appeared.
func (p *prompter) readLine(ctx context.Context, prompt string) (string, error) {
	if p.lines == nil {
		p.lines = make(chan string, 256)
		go func() {
			defer close(p.lines)
			for scanner := bufio.NewScanner(p.stdin); scanner.Scan(); {
				p.lines <- strings.TrimSpace(scanner.Text())
			}
		}()
	}
	for drainTimer := time.After(50 * time.Millisecond); ; {
		select {
		case <-drainTimer:
			p.out.stderr.printf("%s", prompt)
			drainTimer = nil
		case line, isOpen := <-p.lines:
			if !isOpen {
				return "", fmt.Errorf("read the answer: %w", io.EOF)
			}
			if drainTimer == nil {
				return line, nil
			}
		case <-ctx.Done():
			p.out.stderr.printLine("")
			return "", context.Cause(ctx)
		}
	}
}

// readPrompt validates text and loads the attachments. If text is "-", it reads standard input.
func readPrompt(c *invocation, text string, attachmentPaths []string) (prompt belay.Prompt, err error) {
	const maxSize = 4 << 20
	if text == "-" {
		data, err := io.ReadAll(io.LimitReader(c.stdin, maxSize+1))
		if err != nil {
			return prompt, fmt.Errorf("read the prompt: %w", err)
		}
		text = strings.TrimPrefix(string(data), "\ufeff")
	}
	switch {
	case len(text) > maxSize:
		return prompt, newUsageError("the prompt is longer than 4 MiB")
	case strings.TrimSpace(text) == "":
		return prompt, newUsageError("the prompt is empty")
	case !config.IsText([]byte(text)):
		return prompt, newUsageError("the prompt is not UTF-8 text")
	}
	prompt.Text = text
	for _, path := range attachmentPaths {
		attachment, err := app.Attach(c.resolvePath(path))
		if err != nil {
			return prompt, err
		}
		prompt.Attachments = append(prompt.Attachments, attachment)
	}
	return prompt, nil
}

// editText returns text after the user has changed it in editor, which is a shell command as in git.
func editText(c *invocation, editor, text string) (string, error) {
	file, err := os.CreateTemp("", "belay-prompt-*.md")
	if err != nil {
		return "", err
	}
	defer os.Remove(file.Name())
	_, writeErr := file.WriteString(text + "\n")
	if err := errors.Join(writeErr, file.Close()); err != nil {
		return "", fmt.Errorf("write the prompt for the editor: %w", err)
	}
	command := exec.Command("sh", "-c", editor+` "$1"`, "sh", file.Name())
	command.Stdin, command.Stdout, command.Stderr = c.stdin, c.out.stderr.file, c.out.stderr.file
	if c.out.stdout.isTerminal {
		command.Stdout = c.out.stdout.file
	}
	if err := runChild(command, func() bool { return false }); err != nil {
		return "", fmt.Errorf("the editor failed, so the prompt is unchanged: %w", err)
	}
	edited, err := os.ReadFile(file.Name())
	return strings.TrimRight(string(edited), "\r\n"), err
}
