package scan

import "github.com/belay/belay/internal/object"

// summary is what a scan needs to know of a directory, and all below it, in order to skip it.
type summary struct {
	// rules changes whenever an ignore file does.
	rules uint64
	names int64
	// ignored is what it takes of the budget for ignored files.
	ignored int64
	traits  traits
}

type traits uint8

const (
	// volatile marks what can change without an event from a change source, such as a directory that was too large to walk.
	volatile traits = 1 << iota
	// indexed marks what depends on git's index. All that is ignored does.
	indexed
	omitted
)

// traits returns those of the item and of all below it.
func (it *Item) traits() traits {
	found := it.summary.traits
	if it.decision&matchesIgnore != 0 || alwaysDependencies(it.Name) || it.Name == ".git" {
		found |= indexed
	}
	if it.Kind == object.Omitted {
		found |= omitted
	}
	unwalked := it.Reason == object.IgnoredTooLarge && it.decision&judgedAsDirectory != 0
	isNestedRepository := it.Reason == object.Repository // No change source reports a change to its index.
	if it.Kind == object.Absent || unwalked || isNestedRepository || it.Reason == object.IgnoredOverBudget || it.Reason == object.Unreadable || it.Reason == object.Unsteady {
		found |= volatile
	}
	return found
}

// ignoredSize returns what the item, and all below it, takes of the budget for ignored files.
func (it *Item) ignoredSize() int64 {
	if it.HasContent() && it.IsIgnored() && it.decision&matchesInclude == 0 {
		return it.Size
	}
	return it.summary.ignored
}

func summarize(f *directory, items []item) summary {
	sum := summary{names: int64(len(items))}
	if f.ownsRules {
		sum.rules = le.Uint64(f.rules.id[:])
	}
	for i := range items {
		it := &items[i]
		sum = summary{sum.rules ^ it.summary.rules, sum.names + it.summary.names, sum.ignored + it.ignoredSize(), sum.traits | it.traits()}
	}
	return sum
}

// listOmitted adds to the result all that is left out below a directory of the finished scan.
func (s *scanner) listOmitted(path string, directory Item) error {
	items, err := s.Cache.List(s.Pool, directory)
	for it := range items {
		if it.Kind == object.Omitted {
			s.result.Skipped = append(s.result.Skipped, Skipped{object.Join(path, it.Name), it.Reason})
		} else if err == nil && it.Kind == object.Dir && (it.summary.traits&omitted != 0 || it.record == 0) {
			err = s.listOmitted(object.Join(path, it.Name), it)
		}
	}
	return err
}
