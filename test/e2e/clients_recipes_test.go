//go:build linux && clients

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/scripted"
)

// client says how to run another agent offline. In environment and settings, {server} stands for the model server.
type client struct {
	name string
	// program is relative to node_modules, and headless is a script that runs it, as $real, on $PROMPT.
	program, headless string
	// again continues the directory's last conversation.
	again []string
	// tool runs the script that is in field.
	tool, field                         string
	environment, settingsFile, settings string
	// trust takes the step that a user must take in each new directory.
	trust func(*project)
}

func clients() []client {
	return []client{{
		name: "claude", program: "@anthropic-ai/claude-code-linux-x64/claude", tool: "Bash", field: "command",
		headless: `exec "$real" --allowedTools=Bash "$@" -p "$PROMPT"`, again: []string{"--continue"},
		environment: `ANTHROPIC_BASE_URL={server} ANTHROPIC_API_KEY=sk-ant-made-up CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
			DISABLE_TELEMETRY=1 DISABLE_ERROR_REPORTING=1 DISABLE_AUTOUPDATER=1`,
	}, {
		name: "codex", program: ".bin/codex", tool: "exec_command", field: "cmd",
		headless: `[ "$1" != app-server ] || exec "$real" "$@"; exec "$real" exec -s workspace-write "$@" "$PROMPT"`, again: []string{"resume", "--last"},
		environment: "MOCK_KEY=made-up", trust: trustInCodex, settingsFile: ".codex/config.toml", settings: `model = "mock-model"
model_provider = "mock"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
features = { plugins = false, apps = false }
model_providers.mock = { name = "mock", base_url = "{server}/v1", env_key = "MOCK_KEY", wire_api = "responses" }
`,
	}, {
		name: "gemini", program: ".bin/gemini", tool: "run_shell_command", field: "command",
		headless: `exec "$real" -m gemini-2.5-flash --approval-mode yolo "$@" -p "$PROMPT"`, again: []string{"--resume", "latest"},
		environment:  "GEMINI_API_KEY=made-up GOOGLE_GEMINI_BASE_URL={server} GEMINI_TELEMETRY_ENABLED=false GEMINI_CLI_NO_RELAUNCH=true GEMINI_CLI_TRUST_WORKSPACE=true",
		settingsFile: ".gemini/settings.json", settings: `{"security":{"auth":{"selectedType":"gemini-api-key"}},"privacy":{"usageStatisticsEnabled":false},
			"general":{"enableAutoUpdate":false,"enableAutoUpdateNotification":false}}`,
	}, {
		name: "opencode", program: "opencode-linux-x64/bin/opencode", tool: "bash", field: "command",
		headless: `[ "$1" != import ] || exec "$real" "$@"; exec "$real" run "$@" "$PROMPT"`, again: []string{"--continue"},
		environment: `OPENCODE_DISABLE_AUTOUPDATE=1 OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_DISABLE_LSP_DOWNLOAD=1 OPENCODE_DISABLE_DEFAULT_PLUGINS=1
			OPENCODE_DISABLE_SHARE=1 OPENCODE_DISABLE_CLAUDE_CODE=1 npm_config_registry={server} npm_config_fetch_retries=0`,
		settingsFile: ".config/opencode/opencode.json", settings: `{"autoupdate":false,"share":"disabled","model":"mock/m","small_model":"mock/m",
			"enabled_providers":["mock"],"provider":{"mock":{"npm":"@ai-sdk/openai-compatible",
			"options":{"baseURL":"{server}/v1","apiKey":"made-up"},"models":{"m":{"tool_call":true}}}}}`,
	}}
}

// trustInCodex writes what Codex does when its user trusts a project and its hooks.
func trustInCodex(p *project) {
	home := p.in(filepath.Join(p.base, "home", ".codex"))
	home.write("config.toml", home.read("config.toml")+fmt.Sprintf("\n[projects.%q]\ntrust_level = \"trusted\"\n", p.dir))
	server := exec.Command(filepath.Join(p.base, "bin", "codex"), "app-server")
	server.Dir, server.Env = p.dir, p.env
	requests, replies := succeeds(server.StdinPipe())(p.t), json.NewDecoder(succeeds(server.StdoutPipe())(p.t))
	equal(p.t, "starting the app server", server.Start(), nil)
	defer func() { _, _ = requests.Close(), server.Wait() }()
	var reply struct {
		ID     int
		Result struct {
			Data []struct {
				Hooks []struct{ Key, CurrentHash, TrustStatus string }
			}
		}
	}
	for id, request := range []string{
		`{"id":1,"method":"initialize","params":{"clientInfo":{"name":"test","version":"1"}}}`,
		`{"method":"initialized"}` + "\n" + fmt.Sprintf(`{"id":2,"method":"hooks/list","params":{"cwds":[%q]}}`, p.dir),
	} {
		succeeds(fmt.Fprintln(requests, request))(p.t)
		for reply.ID != id+1 {
			equal(p.t, "reading the app server", replies.Decode(&reply), nil)
		}
	}
	for _, hook := range reply.Result.Data[0].Hooks {
		if hook.TrustStatus != "trusted" {
			home.write("config.toml", home.read("config.toml")+fmt.Sprintf("\n[hooks.state.%q]\ntrusted_hash = %q\n", hook.Key, hook.CurrentHash))
		}
	}
}

type geminiCall struct {
	Name string          `json:"name"`
	Args json.RawMessage `json:"args"`
}

type geminiPart struct {
	Text             string          `json:"text,omitempty"`
	FunctionCall     *geminiCall     `json:"functionCall,omitempty"`
	FunctionResponse json.RawMessage `json:"functionResponse,omitempty"`
}

// serveGemini answers streamGenerateContent from a script.
func serveGemini(script scripted.Script) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Contents []struct {
				Role  string
				Parts []geminiPart
			}
			Tools []struct{ FunctionDeclarations []geminiCall }
		}
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		var c scripted.Conversation
		for _, group := range request.Tools {
			for _, tool := range group.FunctionDeclarations {
				c.Tools = append(c.Tools, tool.Name)
			}
		}
		for _, content := range request.Contents {
			for _, part := range content.Parts {
				message := scripted.Message{Role: strings.Replace(content.Role, "model", "assistant", 1), Text: part.Text}
				if part.FunctionCall != nil {
					message.Calls = []scripted.Call{{Tool: part.FunctionCall.Name, Input: string(part.FunctionCall.Args)}}
				} else if part.FunctionResponse != nil {
					message.Role, message.Text = "tool", string(part.FunctionResponse)
				}
				c.Messages = append(c.Messages, message)
			}
		}
		reply := script(c)
		part := geminiPart{Text: reply.Text}
		for _, call := range reply.Calls {
			part.FunctionCall = &geminiCall{call.Tool, json.RawMessage(call.Input)}
		}
		encoded, _ := json.Marshal(part)
		response := fmt.Sprintf(`{"candidates":[{"content":{"role":"model","parts":[%s]},"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":50000}}`, encoded)
		if strings.HasSuffix(r.URL.Path, ":generateContent") { // A compaction's request is not streamed.
			_, _ = fmt.Fprint(w, response)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = fmt.Fprintf(w, "data: %s\n\n", response)
	}
}
