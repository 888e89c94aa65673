package transfer_test

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/transfer"
)

// The files in testdata were written by the release that introduced format 1, and must never be regenerated.

// exchange is one request of a recorded transfer, with its response.
type exchange struct {
	Verb              string
	Request, Response []byte
}

func readTestdata(t *testing.T, name string, value any) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(data, value); err != nil {
		t.Fatal(err)
	}
	return bytes.TrimSpace(data)
}

// The coordinator must send the recorded requests, and a new destination must return the recorded responses.
func TestPushReplaysFormat1(t *testing.T) {
	var exchanges []exchange
	readTestdata(t, "push-v1.json", &exchanges)
	replay := func(_ context.Context, verb string, request []byte) ([]byte, error) {
		if len(exchanges) == 0 {
			t.Fatalf("unexpected request %s", verb)
		}
		expected := exchanges[0]
		exchanges = exchanges[1:]
		if verb != expected.Verb || !bytes.Equal(request, expected.Request) {
			t.Fatalf("got request %s %.300q, expected %s %.300q", verb, request, expected.Verb, expected.Request)
		}
		return expected.Response, nil
	}
	fleet := newFleet(t)
	reasonText := regexp.MustCompile(`"reason":"[^"]*"`) // The wording is not part of the format.
	normalize := func(response []byte) string { return reasonText.ReplaceAllString(string(response), `"reason":""`) }
	destination := func(ctx context.Context, verb string, request []byte) ([]byte, error) {
		expected, _ := replay(ctx, verb, request)
		response, err := fleet.serveRequest(ctx, verb, request)
		if verb != transfer.VerbHello && normalize(response) != normalize(expected) { // Each store has its own id.
			t.Errorf("%s: got response %q, expected %q", verb, response, expected)
		}
		return expected, err
	}
	_, err := transfer.RunTransfer(t.Context(), fleet.engine.Store, replay, destination, "fix", transfer.Options{Name: "copy", Ignored: true})
	fleet.requireNoError(err)
	if len(exchanges) > 0 {
		t.Errorf("request %s was not sent", exchanges[0].Verb)
	}
	laptop := newLaptop(t, nil)
	laptop.requireFiles(laptop.pullSession(fleet, "copy", belay.TransferOptions{}).Dir, fileSet{"a": "1"})
	if effects, err := laptop.openSession("copy").Effects(t.Context()); err != nil || len(effects) != 1 {
		t.Errorf("the effects are %+v, %v", effects, err)
	}
}

// Every field in the recording is non-zero, so a renamed, added or removed key changes the encoding.
func TestBundleKeepsFormat1Keys(t *testing.T) {
	var value struct {
		Bundle transfer.Bundle
		Result transfer.Result
	}
	expected := readTestdata(t, "fields-v1.json", &value)
	if got, err := json.Marshal(value); err != nil || !bytes.Equal(got, expected) {
		t.Errorf("got %s, %v\nexpected %s", got, err, expected)
	}
}
