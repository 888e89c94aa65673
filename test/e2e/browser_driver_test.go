//go:build unix && integration

package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// tab is a page in a headless Chromium, driven over the DevTools protocol's pipe. An exception in the page fails the test.
type tab struct {
	t        *testing.T
	commands *os.File
	answers  *bufio.Reader
	session  string
	sent     int
}

// devtoolsResult holds the fields of every answer that the tests read.
type devtoolsResult struct {
	TargetID, SessionID string
	Data                []byte
	Result              struct{ Value json.RawMessage }
	ExceptionDetails    json.RawMessage
}

func (u *ui) browse() *tab {
	t := u.t
	t.Helper()
	theirIn, ourOut, inErr := os.Pipe()
	ourIn, theirOut, outErr := os.Pipe()
	if inErr != nil || outErr != nil {
		t.Fatal(inErr, outErr)
	}
	// Chromium's helpers write to the profile for a moment after it ends, which t.TempDir would take for a failure.
	profile := succeeds(os.MkdirTemp("", "belay-chromium"))(t)
	cmd := exec.Command("chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--remote-debugging-pipe", "--user-data-dir="+profile)
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	cmd.Env, cmd.ExtraFiles = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + profile}, []*os.File{theirIn, theirOut}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	theirIn.Close()
	theirOut.Close()
	t.Cleanup(func() {
		ourOut.Close() // Chromium ends when its pipe does.
		ourIn.Close()
		defer time.AfterFunc(10*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
		_ = cmd.Wait()
		_ = os.RemoveAll(profile)
	})
	b := &tab{t: t, commands: ourOut, answers: bufio.NewReader(ourIn)}
	target := b.call("Target.createTarget", `{"url":"about:blank"}`).TargetID
	b.session = b.call("Target.attachToTarget", fmt.Sprintf(`{"targetId":%q,"flatten":true}`, target)).SessionID
	b.call("Runtime.enable", `{}`)
	b.call("Emulation.setDeviceMetricsOverride", `{"width":1360,"height":800,"deviceScaleFactor":1.5,"mobile":false}`)
	b.call("Page.navigate", fmt.Sprintf(`{"url":%q}`, u.URL))
	return b
}

func (b *tab) call(method, params string) devtoolsResult {
	b.t.Helper()
	b.sent++
	fmt.Fprintf(b.commands, `{"id":%d,"sessionId":%q,"method":%q,"params":%s}`+"\x00", b.sent, b.session, method, params)
	for {
		data := succeeds(b.answers.ReadBytes(0))(b.t)
		var answer struct {
			ID     int
			Method string
			Result devtoolsResult
			Error  json.RawMessage
		}
		err := json.Unmarshal(data[:len(data)-1], &answer)
		if err != nil || answer.Error != nil || answer.Result.ExceptionDetails != nil || answer.Method == "Runtime.exceptionThrown" {
			b.t.Fatalf("%s %s: %v %s", method, params, err, data)
		}
		if answer.ID == b.sent {
			return answer.Result
		}
	}
}

// eval returns an expression's value as JSON.
func (b *tab) eval(expression string) string {
	b.t.Helper()
	quoted := succeeds(json.Marshal(expression))(b.t)
	return string(b.call("Runtime.evaluate", fmt.Sprintf(`{"expression":%s,"returnByValue":true}`, quoted)).Result.Value)
}

func (b *tab) until(condition string) {
	b.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); b.eval("Boolean("+condition+")") != "true"; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("waited in vain for %s in %.3000s", condition, b.eval("document.body.innerText"))
		}
	}
}

func holding(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].find(e => !e.disabled && e.textContent.includes(%q))", selector, text)
}

// sees waits for an enabled element that holds text.
func (b *tab) sees(selector, text string) {
	b.t.Helper()
	b.until(holding(selector, text))
}

func (b *tab) click(selector, text string) {
	b.t.Helper()
	b.until("(e => (e?.click(), e))(" + holding(selector, text) + ")")
}

func (b *tab) press(keys ...string) {
	b.t.Helper()
	for _, key := range keys {
		b.call("Input.dispatchKeyEvent", fmt.Sprintf(`{"type":"keyDown","key":%q}`, key))
	}
}

func (b *tab) enter(selector, text string) {
	b.t.Helper()
	b.sees(selector, "")
	b.eval(holding(selector, "") + ".select(), " + holding(selector, "") + ".focus()")
	b.call("Input.insertText", fmt.Sprintf(`{"text":%q}`, text))
}

// confirm accepts a dialog's preview, and closes its report.
func (b *tab) confirm(verb string) {
	b.t.Helper()
	b.click("dialog .primary", verb)
	b.click("dialog button", "Close")
}

// photograph saves the page in light and in dark, if BELAY_TEST_SCREENSHOTS names a directory.
func (b *tab) photograph(name string) {
	dir := os.Getenv("BELAY_TEST_SCREENSHOTS")
	if dir == "" {
		return
	}
	for scheme := range strings.FieldsSeq("dark light") {
		b.call("Emulation.setEmulatedMedia", fmt.Sprintf(`{"features":[{"name":"prefers-color-scheme","value":%q}]}`, scheme))
		if err := os.WriteFile(filepath.Join(dir, name+"-"+scheme+".png"), b.call("Page.captureScreenshot", `{}`).Data, 0o644); err != nil {
			b.t.Fatal(err)
		}
	}
}
