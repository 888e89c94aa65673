package cli

import (
	"strings"
	"sync"
	"testing"
)

// Tools, editor sessions and HTTP requests all warn from their own goroutines.
func TestConcurrentWarningsAreNotInterleaved(t *testing.T) {
	const writerCount, warningsPerWriter, expectedLine = 8, 2000, "belay: careful\n"
	var output strings.Builder
	out := &printer{stderr: newStream(&output, true)}
	var writers sync.WaitGroup
	for range writerCount {
		writers.Go(func() {
			for range warningsPerWriter {
				out.warn("careful")
			}
		})
	}
	writers.Wait()
	if output.String() != strings.Repeat(expectedLine, writerCount*warningsPerWriter) {
		t.Errorf("got %d intact warnings, expected %d", strings.Count(output.String(), expectedLine), writerCount*warningsPerWriter)
	}
}
