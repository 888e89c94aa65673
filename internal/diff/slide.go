package diff

// A run is a stretch of lines that are not kept. Where its neighbours repeat its own lines, it can lie in several
// positions and describe the same change.
type run struct {
	text
	start, end int
	gap        int // how many kept lines come before it
}

// slide gives each run of t a canonical position, so that the same edit looks the same in any comparison. Runs join where
// they can. Each then lies as low as it can while facing a run of other, or else as low as it can.
func (t text) slide(other text) {
	facing := other.gapsWithRuns()
	for r := (run{text: t}); r.start < len(t.ids); r.start, r.gap = r.end+1, r.gap+1 {
		if r.end = t.runEnd(r.start); r.end > r.start {
			r.moveToCanonicalPosition(facing)
		}
	}
}

// gapsWithRuns reports for each n whether a run follows the first n kept lines.
func (t text) gapsWithRuns() []bool {
	gaps := make([]bool, len(t.kept)+1)
	n := 0
	for _, kept := range t.kept {
		if kept {
			n++
		} else {
			gaps[n] = true
		}
	}
	return gaps
}

func (r *run) moveToCanonicalPosition(facing []bool) {
	highest := r.gap
	for size := 0; size != r.end-r.start; {
		size = r.end - r.start
		for r.canRise() {
			r.rise()
		}
		highest = r.gap
		for r.canSink() {
			r.sink()
		}
	}
	best := r.gap
	for best >= highest && !facing[best] {
		best--
	}
	for best >= highest && r.gap > best {
		r.rise()
	}
}

func (r *run) canRise() bool { return r.start > 0 && r.ids[r.start-1] == r.ids[r.end-1] }
func (r *run) canSink() bool { return r.end < len(r.ids) && r.ids[r.start] == r.ids[r.end] }

// rise moves the run up a line, and absorbs any run that it meets.
func (r *run) rise() {
	r.start, r.end, r.gap = r.start-1, r.end-1, r.gap-1
	r.kept[r.start], r.kept[r.end] = false, true
	for r.start > 0 && !r.kept[r.start-1] {
		r.start--
	}
}

// sink moves the run down a line, and absorbs any run that it meets.
func (r *run) sink() {
	r.kept[r.start], r.kept[r.end] = true, false
	r.start, r.end, r.gap = r.start+1, r.runEnd(r.end), r.gap+1
}
