package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"time"
)

// report writes the results of races that had the same racers.
func report(w io.Writer, races []*race) {
	if len(races) == 0 {
		return
	}
	fmt.Fprintf(w, "Medians of %d runs, in milliseconds, on %s/%s with %d cores.\n", races[0].runs, runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	writeTable(w, "Against the Cline replay.", speedTable(races))
	writeTable(w, "A checkpoint, against the fastest peer.", peerTable(races))
	writeTable(w, "The first capture. Memory is the resident set of the largest single process.", captureTable(races))
	writeTable(w, "belay hook.", hookTable(races))
	writeTable(w, "Forks.", forkTable(races))
	writeTable(w, "The watcher, idle after the race.", watcherTable(races))
}

func speedTable(races []*race) [][]string {
	rows := [][]string{{"Tree", "Operation"}}
	for _, r := range races {
		for _, o := range operations {
			header, row := rows[0][:2], []string{r.name, string(o.op)}
			for _, l := range r.lanes {
				if l.goals != nil || l.name == baseline {
					header, row = append(header, l.name), append(row, milliseconds(median(l.times[o.op])))
				}
				if base := r.lane(baseline); l.goals != nil && base != nil {
					header = append(header, "Lead")
					row = append(row, lead(median(base.times[o.op]), median(l.times[o.op]), l.goals[event{r.name, o.op}]))
				}
			}
			rows[0] = header
			rows = append(rows, row)
		}
	}
	return rows
}

func peerTable(races []*race) [][]string {
	rows := [][]string{nil}
	for _, r := range races {
		header, row := []string{"Tree"}, []string{r.name}
		var peers []time.Duration
		for _, l := range r.lanes {
			if l.goals == nil {
				peers = append(peers, median(l.times[opCheckpoint]))
				header, row = append(header, l.name), append(row, milliseconds(peers[len(peers)-1]))
			}
		}
		if ours := r.lane(byDefault); ours != nil && len(peers) > 0 {
			elapsed := median(ours.times[opCheckpoint])
			rows[0] = append(header, ours.name, "Lead")
			rows = append(rows, append(row, milliseconds(elapsed), lead(slices.Min(peers), elapsed, 2)))
		}
	}
	return rows
}

// lead says how many times faster ours is than theirs, and whether that meets the goal, if there is one.
func lead(theirs, ours time.Duration, goal float64) string {
	ratio := float64(theirs) / float64(ours)
	switch {
	case goal == 0:
		return fmt.Sprintf("%.1fx", ratio)
	case ratio < goal:
		return fmt.Sprintf("%.1fx, **short of %gx**", ratio, goal)
	}
	return fmt.Sprintf("%.1fx (goal %gx)", ratio, goal)
}

func captureTable(races []*race) [][]string {
	rows := [][]string{{"Tree", "Files", "Racer", "Time", "Lead over shadow", "Peak memory, MB"}}
	for _, r := range races {
		for _, l := range r.lanes {
			ahead := ""
			if shadow := r.lane("shadow"); shadow != nil && l.goals != nil {
				ahead = lead(shadow.first, l.first, 4)
			}
			rows = append(rows, []string{r.name, fmt.Sprint(r.tree.files), l.name, milliseconds(l.first), ahead, megabytes(l.firstPeak)})
		}
	}
	return rows
}

func median(times []time.Duration) time.Duration {
	sorted := slices.Sorted(slices.Values(times))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.1f", d.Seconds()*1000) }

func megabytes(n int64) string {
	if n == 0 {
		return "unknown"
	}
	return fmt.Sprintf("%.0f", float64(n)/1e6)
}

// writeTable writes a table, unless it has only its header.
func writeTable(w io.Writer, title string, rows [][]string) {
	if len(rows) < 2 {
		return
	}
	fmt.Fprintf(w, "\n%s\n\n| %s |\n|%s\n", title, strings.Join(rows[0], " | "), strings.Repeat("---|", len(rows[0])))
	for _, row := range rows[1:] {
		fmt.Fprintf(w, "| %s |\n", strings.Join(row, " | "))
	}
}
