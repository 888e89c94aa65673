package agent

import (
	"errors"
	"fmt"
	"slices"
)

// validate returns an error for a field that would be ignored or cause a panic.
func (a *Agent) validate() error {
	switch {
	case a.Model == nil:
		return errors.New("Agent.Model is nil")
	case slices.Contains(a.Tools, nil):
		return errors.New("Agent.Tools contains nil")
	case a.Limits.Tokens < 0, a.Limits.Time < 0, a.Limits.Context < 0, a.Poll < 0:
		return fmt.Errorf("Agent.Limits and Agent.Poll must not be negative, got %+v and %v", a.Limits, a.Poll)
	}
	// A malformed deny rule matches no call.
	for _, rule := range slices.Concat(a.Rules.Allow, a.Rules.Deny) {
		if err := CheckRule(rule); err != nil {
			return err
		}
	}
	return a.Effects.Validate()
}
