package app

import (
	"encoding/json"
	"fmt"
	"regexp"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
)

// AdmitSettings is the belay.Admit of push and pull. It keeps the model's name and the options that restrict a
// session, drops every approval, and refuses a session that another agent recorded.
func AdmitSettings(agentName string, settings []byte) ([]byte, error) {
	if agentName != "" && agentName != agent.Name {
		return nil, fmt.Errorf("%w: the session was recorded by %s, and only those of belay's own agent can move; push a belay checkpoint to send its files", belay.ErrRefused, agentName)
	}
	var admitted struct {
		Model   string             `json:"model,omitempty"`
		Plan    bool               `json:"plan,omitempty"`
		Effects belay.EffectPolicy `json:"effects,omitempty"`
	}
	if len(settings) > 0 && json.Unmarshal(settings, &admitted) != nil {
		return nil, fmt.Errorf("%w: the session's settings cannot be decoded", belay.ErrRefused)
	}
	if isModelName, _ := regexp.MatchString(`^[\w.-]{1,60}/\w[\w.:/@-]{0,200}$`, admitted.Model); !isModelName {
		admitted.Model = ""
	}
	if admitted.Effects != belay.AskEffects && admitted.Effects != belay.DryRunEffects {
		admitted.Effects = ""
	}
	return json.Marshal(admitted)
}
