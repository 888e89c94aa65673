package daemon

import (
	"reflect"
	"testing"
)

func TestRequestRoundTrip(t *testing.T) {
	for _, expected := range []Request{
		{Dir: "/", Command: []byte("{}"), Env: []string{}, Input: []byte{}},
		{Dir: "/a\xff", Command: []byte("{}"), Env: []string{"A=", "B=\xff"}, Input: []byte("\x00\x00input")},
	} {
		if actual, ok := decodeRequest(expected.encode()); !ok || !reflect.DeepEqual(actual, expected) {
			t.Errorf("got %q, expected %q", actual, expected)
		}
	}
	if request, ok := decodeRequest([]byte("/\x00{}\x00A=1")); ok {
		t.Errorf("a truncated request was decoded as %q", request)
	}
}
