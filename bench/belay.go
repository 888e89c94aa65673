package main

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
)

// belay runs the belay binary.
type belay struct {
	cmd    *runner
	binary string
}

func startBelay(cmd *runner, home string, opts options) saver {
	cmd.env = append(cmd.env, "BELAY_HOME="+filepath.Join(home, "belay"))
	return belay{cmd: cmd, binary: opts.belay}
}

// startScanningBelay forbids the watcher. It has a store of its own, and so needs its own names for refs.
func startScanningBelay(cmd *runner, home string, opts options) saver {
	cmd.env = append(cmd.env, "BELAY_HOME="+filepath.Join(home, "scan"), "BELAY_WATCH=0", "BELAY_SESSION=scan")
	return belay{cmd: cmd, binary: opts.belay}
}

func (b belay) saved(ctx context.Context, latest checkpoint, path string) (string, error) {
	return b.cmd.stashed(ctx, latest.ref, path)
}

func (b belay) stop(ctx context.Context) error {
	_, err := b.cmd.run(ctx, b.binary, "watch", "--stop")
	return err
}

func (b belay) checkpoint(ctx context.Context) (checkpoint, error) {
	out, err := b.cmd.run(ctx, b.binary, "checkpoint", "--json")
	if err != nil {
		return checkpoint{}, err
	}
	var result struct {
		ID  string `json:"id"`
		Ref string `json:"ref"`
	}
	if err := json.Unmarshal([]byte(out), &result); err != nil {
		return checkpoint{}, fmt.Errorf("parse %q: %w", out, err)
	}
	if result.ID == "" || result.Ref == "" {
		return checkpoint{}, fmt.Errorf("the checkpoint lacks an id or a ref: %s", out)
	}
	return checkpoint{id: result.ID, ref: result.Ref}, nil
}

func (b belay) diff(ctx context.Context, latest checkpoint) ([]string, error) {
	out, err := b.cmd.run(ctx, b.binary, "diff", "--name-status", latest.id)
	return pathsAfterTab(out), err
}

func (b belay) restore(ctx context.Context, to checkpoint) error {
	_, err := b.cmd.run(ctx, b.binary, "restore", to.id)
	return err
}
