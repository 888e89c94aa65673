package mcp

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
)

const (
	callTimeout    = 30 * time.Minute
	maxName        = 64
	maxDescription = 8 << 10
)

type tool struct {
	link *link
	// name is the server's name for the tool.
	name  string
	spec  agent.ToolSpec
	hints sdk.ToolAnnotations
	// renamed maps the name under which a model sees a parameter to the server's, where they differ.
	renamed map[string]string
}

func newTool(l *link, listed *sdk.Tool) *tool {
	t := &tool{link: l, name: listed.Name}
	if listed.Annotations != nil {
		t.hints = *listed.Annotations
	}
	t.spec.Name = toolName(l.server.Name, listed.Name)
	t.spec.Description = clip(cmp.Or(listed.Description, listed.Title, listed.Name), maxDescription)
	t.spec.Schema, t.renamed = inputSchema(encode(listed.InputSchema))
	return t
}

// toolName joins the names of a server and its tool. A result that another pair could also give ends in a hash.
func toolName(server, tool string) string {
	name := server + "__" + tool
	if validName(name, "_-") && strings.Index(name, "__") == len(server) {
		return name
	}
	return hashedName(server[:min(len(server), maxName/3)]+"__"+tool, server+"\x00"+tool)
}

func validName(name, punctuation string) bool {
	return name != "" && len(name) <= maxName && !strings.ContainsFunc(name, func(r rune) bool {
		return !alphanumeric(r) && !strings.ContainsRune(punctuation, r)
	})
}

func alphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

// hashedName makes name valid, and unique to identity.
func hashedName(name, identity string) string {
	name = strings.Map(func(r rune) rune {
		if alphanumeric(r) || r == '-' {
			return r
		}
		return '_'
	}, name)
	sum := sha256.Sum256([]byte(identity))
	suffix := fmt.Sprintf("_%x", sum[:4])
	return name[:min(len(name), maxName-len(suffix))] + suffix
}

func (t *tool) Spec() agent.ToolSpec { return t.spec }

func (t *tool) Prepare(input string) (agent.Action, error) {
	var given object
	if err := json.Unmarshal([]byte(cmp.Or(strings.TrimSpace(input), "{}")), &given); err != nil {
		return agent.Action{}, fmt.Errorf("parse input: %w; send one JSON object that fits the schema of %s", err, t.spec.Name)
	}
	arguments := object{}
	for name, value := range given {
		arguments[cmp.Or(t.renamed[name], name)] = value
	}
	action := agent.Action{
		Class:   belay.ClassRead,
		Summary: t.spec.Name + " " + string(encode(arguments)),
		Run:     func(ctx context.Context) (string, error) { return t.call(ctx, arguments) },
	}
	if !t.hints.ReadOnlyHint {
		action.Class, action.Targets, action.Repeatable = belay.ClassExternal, []string{t.spec.Name}, t.hints.IdempotentHint
	}
	return action, nil
}

func (t *tool) call(ctx context.Context, arguments object) (string, error) {
	switch {
	case ctx.Err() != nil:
		return "", fmt.Errorf("call %s: %w; %w", t.spec.Name, context.Cause(ctx), agent.ErrNotDone)
	case closed(t.link.gone):
		return "", fmt.Errorf("call %s: its server has stopped; %w", t.spec.Name, agent.ErrNotDone)
	}
	d := &delivery{overHTTP: t.link.server.URL != ""}
	late := fmt.Errorf("no reply after %s: %w", callTimeout, context.DeadlineExceeded)
	ctx, cancel := context.WithTimeoutCause(context.WithValue(ctx, deliveryKey{}, d), callTimeout, late)
	defer cancel()
	session := t.link.current.Load()
	result, err := await(ctx, func() (*sdk.CallToolResult, error) {
		return session.CallTool(ctx, &sdk.CallToolParams{Name: t.name, Arguments: arguments})
	})
	switch {
	case err != nil && ctx.Err() != nil:
		return "", fmt.Errorf("call %s: %w", t.spec.Name, err)
	case errors.Is(err, sdk.ErrSessionMissing) && d.neverRan(err) && t.link.awaitAnother(ctx, session):
		return "", fmt.Errorf("call %s: the server had ended its session, and a new one has begun, so call it again; %w", t.spec.Name, agent.ErrNotDone)
	case err != nil && d.neverRan(err):
		return "", fmt.Errorf("call %s: %s; %w", t.spec.Name, clip(err.Error(), maxDescription), agent.ErrNotDone)
	case err != nil:
		return "", fmt.Errorf("call %s: %s", t.spec.Name, clip(err.Error(), maxDescription))
	case result.NeedsInput():
		return "", fmt.Errorf("call %s: the server asks for further input, which cannot be given", t.spec.Name)
	case result.IsError:
		return resultText(result), errors.New("the tool reported an error")
	}
	return cmp.Or(resultText(result), "[No output.]"), nil
}
