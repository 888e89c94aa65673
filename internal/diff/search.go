package diff

// This is the greedy search of Myers's "An O(ND) Difference Algorithm and Its Variations". The diff libraries for Go
// that were measured either stop after about a hundred edits, which makes edit scripts many times too long, or have
// no bound on their cost and are several times slower on dissimilar files.
//
// A path of a given cost has dropped some tokens of a and the rest of its cost from b. For each cost and each number
// dropped from a, the table holds how far into a the best such path gets.

// maxCost bounds one search, whose time and memory grow with its square. Texts that take more than
// maxAdvances such searches have little in common, and are gone through in steps of fallbackCost.
const maxCost, fallbackCost, maxAdvances = 1024, 64, 256

// unreachable marks a table entry whose path would run off the end of a or b.
const unreachable = -1

func (m *matcher) row(cost int) []int32 {
	return m.rows[cost*(cost+1)/2:][:cost+1]
}

// position returns where a path is that has reached index x of a.
func position(x, cost, dropped int) pair {
	return pair{x, x - dropped + (cost - dropped)}
}

// search returns the cost and the end of the cheapest path through both a and b or,
// if that costs too much, of the path that gets furthest.
func (m *matcher) search(a, b []token) (cost int, end pair) {
	m.rows = m.rows[:0]
	limit := maxCost
	if m.advances > maxAdvances {
		limit = fallbackCost
	}
	for cost = 0; ; cost++ {
		end = pair{}
		for dropped := 0; dropped <= cost; dropped++ {
			x, _ := m.lastEdit(cost, dropped)
			p := position(x, cost, dropped)
			if x == unreachable || p.a > len(a) || p.b > len(b) {
				m.rows = append(m.rows, unreachable)
				continue
			}
			for p.a < len(a) && p.b < len(b) && a[p.a].id == b[p.b].id {
				p.a++
				p.b++
			}
			m.rows = append(m.rows, int32(p.a))
			if p.a+p.b > end.a+end.b {
				end = p
			}
		}
		if cost == limit || end == (pair{len(a), len(b)}) {
			return cost, end
		}
	}
}

// lastEdit returns how far into a the best path is just after its last edit,
// and how many tokens of a it had dropped before that edit.
func (m *matcher) lastEdit(cost, dropped int) (x, droppedBefore int) {
	if cost == 0 {
		return 0, 0
	}
	row := m.row(cost - 1)
	x, droppedBefore = unreachable, dropped
	if dropped < cost {
		x = int(row[dropped])
	}
	if dropped > 0 && row[dropped-1] != unreachable && int(row[dropped-1]) >= x {
		return int(row[dropped-1]) + 1, dropped - 1
	}
	return x, droppedBefore
}

// keepPath keeps the pairs on the path that search has just returned.
func (m *matcher) keepPath(a, b []token, cost int, end pair) {
	dropped := (cost + end.a - end.b) / 2
	for ; cost >= 0; cost-- {
		from, droppedBefore := m.lastEdit(cost, dropped)
		for x := from; x < int(m.row(cost)[dropped]); x++ {
			m.keep(a[x], b[position(x, cost, dropped).b])
		}
		dropped = droppedBefore
	}
}
