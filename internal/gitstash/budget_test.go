package gitstash

import (
	"testing"
	"time"
)

func TestPublishBudgetTryCharge(t *testing.T) {
	const mib = 1 << 20
	cacheDir, start := t.TempDir(), time.Unix(0, 0).AddDate(50, 0, 0)
	for _, turn := range []struct {
		name            string
		hour            int
		path            string
		size, packBytes int64
		expected        bool
	}{
		{"first version", 0, "log", 8 * mib, 0, true},
		{"second version", 1, "log", 8 * mib, 8 * mib, true},
		{"third version that day", 2, "log", 8 * mib, 16 * mib, false},
		{"another file's first version, however large", 2, "data", 80 * mib, 16 * mib, true},
		{"small version of the same file", 3, "log", mib, 96 * mib, true},
		{"next day", 25, "log", 8 * mib, 96 * mib, true},
		{"past half of the limit", 25, "other", 8 * mib, 125 * mib, false},
		{"guaranteed share past half of the limit", 25, "other", 4 * mib, 200 * mib, true},
	} {
		budget := newPublishBudget(cacheDir, turn.packBytes, start.Add(time.Duration(turn.hour)*time.Hour))
		if actual := budget.tryCharge(turn.path, turn.size); actual != turn.expected {
			t.Errorf("%s: admitted is %t, expected %t", turn.name, actual, turn.expected)
		}
		budget.save()
	}
}
