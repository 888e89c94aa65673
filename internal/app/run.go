package app

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
	"github.com/belay/belay/agent/tools"
	"github.com/belay/belay/internal/config"
)

// RunOptions are the user's choices for a run. They are saved with the session; a zero field keeps the saved value.
type RunOptions struct {
	// Model is PROVIDER/NAME.
	Model string `json:"model"`
	// Yes approves every tool call that no rule denies.
	Yes     *bool              `json:"yes,omitempty"`
	Plan    *bool              `json:"plan,omitempty"`
	Effects belay.EffectPolicy `json:"effects,omitempty"`
}

// Validate returns an error that matches belay.ErrInvalid if Model is not PROVIDER/NAME or Effects is unknown.
func (o RunOptions) Validate() error {
	if provider, name, _ := strings.Cut(o.Model, "/"); o.Model != "" && (provider == "" || name == "") {
		return Errorf(belay.ErrInvalid, "model %q is not PROVIDER/NAME", o.Model)
	}
	if err := o.Effects.Validate(); err != nil {
		return Errorf(belay.ErrInvalid, "%w", err)
	}
	return nil
}

// storedRunOptions is the stored form of RunOptions. Session distinguishes a session's own options from those that a fork inherits.
type storedRunOptions struct {
	RunOptions
	Session string `json:"session"`
}

// Encode returns the options as the settings of the session called sessionName.
func (o RunOptions) Encode(sessionName string) ([]byte, error) {
	return json.Marshal(storedRunOptions{o, sessionName})
}

// UpdateRunOptions merges overrides into the saved options of session, and returns the options of its next run.
func UpdateRunOptions(ctx context.Context, session *belay.Session, overrides RunOptions) (RunOptions, error) {
	if err := overrides.Validate(); err != nil {
		return RunOptions{}, err
	}
	merged, err := mergeSavedOptions(ctx, session, overrides)
	if err != nil {
		return merged, err
	}
	settings, err := merged.Encode(session.Name())
	if err != nil {
		return merged, err
	}
	return merged, session.Configure(ctx, settings)
}

// RunnerOptions configure Host.NewRunner.
type RunnerOptions struct {
	RunOptions
	// Limits bound each run. Limits.Context is replaced by the model's context size.
	Limits agent.Limits
	// Holder describes the interface to other processes that try to write to the session.
	Holder string
	// OnEvent receives the run's stored events and the model's text as it streams.
	OnEvent func(belay.Event)
	// Ask puts a request to the user. If it is nil, a request parks the session.
	Ask func(context.Context, belay.Request) (belay.Decision, error)
}

// Runner is the built-in agent, configured for one workspace.
type Runner struct {
	agent.Agent
	// OnEvent receives the run's stored events.
	OnEvent func(belay.Event)

	holder     string
	runOptions RunOptions
	settings   config.Config
}

// NewRunner builds a runner from opts, the session's saved options and the settings. It writes nothing.
// session is nil if it has not been created yet.
func (h *Host) NewRunner(ctx context.Context, workspace *belay.Workspace, session *belay.Session, opts RunnerOptions) (*Runner, error) {
	var err error
	runOptions := opts.RunOptions
	if session != nil {
		if runOptions, err = mergeSavedOptions(ctx, session, runOptions); err != nil {
			return nil, err
		}
		workspace = session.Workspace()
	}
	r := &Runner{OnEvent: opts.OnEvent, holder: opts.Holder, runOptions: runOptions}
	r.Limits, r.OnText, r.Ask, r.FormatError = opts.Limits, opts.OnEvent, opts.Ask, DescribeError
	if r.settings, err = h.config(workspace); err != nil {
		return nil, err
	}
	r.runOptions.Model = cmp.Or(runOptions.Model, os.Getenv("BELAY_MODEL"), r.settings.Model)
	if r.runOptions.Model == "" {
		if r.runOptions.Model, err = getDefaultModel(); err != nil {
			return nil, err
		}
	}
	r.Model, r.Limits.Context, err = openModel(r.runOptions.Model, r.settings)
	if errors.Is(err, errBadModelName) && opts.Model != "" { // The name is the caller's argument, not a setting.
		return nil, Errorf(belay.ErrInvalid, "%w", err)
	}
	if err != nil {
		return nil, err
	}
	r.Rules = agent.Rules{All: runOptions.Yes != nil && *runOptions.Yes, Allow: r.settings.Approvals.Allow, Deny: r.settings.Approvals.Deny}
	for _, rule := range slices.Concat(r.Rules.Allow, r.Rules.Deny) {
		if err := agent.CheckRule(rule); err != nil {
			return nil, fmt.Errorf("approvals in the settings: %w", err)
		}
	}
	r.Plan, r.Effects = runOptions.Plan != nil && *runOptions.Plan, runOptions.Effects
	r.Tools = tools.All(workspace.Dir(), tools.Options{Secrets: keyVariables(r.settings), External: r.settings.Effects.External})
	r.System, err = buildSystemPrompt(workspace.Dir())
	return r, err
}

// keyVariables names the environment variables that hold providers' keys or a fleet's token, which no tool inherits.
func keyVariables(settings config.Config) []string {
	names := []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "BELAY_FLEET_TOKEN"}
	for _, provider := range settings.Providers {
		names = append(names, provider.KeyEnv)
	}
	return names
}

// mergeSavedOptions fills the zero fields of overrides from session. A fork does not inherit AllowEffects.
func mergeSavedOptions(ctx context.Context, session *belay.Session, overrides RunOptions) (RunOptions, error) {
	info, err := session.Info(ctx)
	if err != nil {
		return overrides, err
	}
	if !CanRunAgent(info) {
		return overrides, fmt.Errorf("session %s was recorded by %s, whose conversation belay's own agent cannot read", info.Name, info.Agent)
	}
	var saved storedRunOptions
	if len(info.Settings) > 0 {
		if err := json.Unmarshal(info.Settings, &saved); err != nil {
			return overrides, fmt.Errorf("decode the run options of session %s: %w", info.Name, err)
		}
	}
	if saved.Session != info.Name && saved.Effects == belay.AllowEffects {
		saved.Effects = ""
	}
	return RunOptions{
		cmp.Or(overrides.Model, saved.Model), cmp.Or(overrides.Yes, saved.Yes), cmp.Or(overrides.Plan, saved.Plan), cmp.Or(overrides.Effects, saved.Effects),
	}, nil
}

// Drive makes the runner the session's writer for the length of work, which calls one of its agent's methods.
func (r *Runner) Drive(ctx context.Context, session *belay.Session, work func(context.Context, *belay.Recorder) error) error {
	settings, err := r.runOptions.Encode(session.Name())
	if err != nil {
		return err
	}
	rec, err := session.Record(ctx, belay.RecordOptions{Agent: agent.Name, Holder: r.holder, Settings: settings, OnEvent: r.OnEvent})
	if err != nil {
		return err
	}
	return errors.Join(r.withServers(ctx, rec, work), rec.Close())
}

// DriveWith is Drive for a caller that is the session's writer already, and stays so.
func (r *Runner) DriveWith(ctx context.Context, rec *belay.Recorder, work func(context.Context, *belay.Recorder) error) error {
	settings, err := r.runOptions.Encode(rec.Name())
	if err != nil {
		return err
	}
	if err := rec.SaveSettings(ctx, settings); err != nil {
		return err
	}
	return r.withServers(ctx, rec, work)
}

func (r *Runner) withServers(ctx context.Context, rec *belay.Recorder, work func(context.Context, *belay.Recorder) error) error {
	defer r.startServers(ctx, rec)()
	return work(ctx, rec)
}

// SaveRunOptions saves the runner's options with session, and runs nothing.
func (r *Runner) SaveRunOptions(ctx context.Context, session *belay.Session) error {
	idle := Runner{holder: r.holder, runOptions: r.runOptions}
	return idle.Drive(ctx, session, func(context.Context, *belay.Recorder) error { return nil })
}

// GetServerEnv returns the environment for an MCP server that the settings do not list. It holds no provider's key.
func (r *Runner) GetServerEnv() []string { return newMCPServer("", r.settings, "").Env }
