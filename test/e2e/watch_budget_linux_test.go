//go:build integration

package e2e

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
)

// runInUserNamespace runs script, in which $belay is the program, where inotify's limit on resource is limit.
func runInUserNamespace(t *testing.T, resource string, limit int, script string) string {
	t.Helper()
	p := newDirectory(t)
	p.write("../script", fmt.Sprintf("echo %d > /proc/sys/user/max_inotify_%s\n%s", limit, resource, script))
	return p.with("BELAY_WATCH=", asBelay+"=1", "belay="+succeeds(os.Executable())(t)).sh("unshare --user --map-root-user --net sh -e ../script")
}

func TestWatchersOfSeparateStoresShareOneBudget(t *testing.T) {
	t.Parallel()
	const limit = 2000
	output := runInUserNamespace(t, "watches", limit, `
		base=$PWD; run() { store=$1; shift; BELAY_HOME=$base/state$store "$belay" -C "$base/workspace$store" "$@"; }
		trap 'for i in 1 2 3; do run $i watch --stop > /dev/null; done' EXIT
		for i in 1 2 3; do
			for d in $(seq 40); do mkdir -p workspace$i/$d; (cd workspace$i/$d; seq 19 | xargs touch); done
			pids="$pids $(run $i --json watch | tr -dc 0-9)"
		done
		for i in 1 2 3; do
			run $i checkpoint > /dev/null
			for d in $(seq 40); do echo changed > workspace$i/$d/7; done
			run $i checkpoint > /dev/null
			test -z "$(BELAY_WATCH=0 run $i diff --name-status)"
		done
		for pid in $pids; do cat /proc/$pid/fdinfo/* 2> /dev/null | grep -c '^inotify' || true; done`)
	var watchCounts []int
	totalCount := 0
	for field := range strings.FieldsSeq(output) {
		watchCounts = append(watchCounts, succeeds(strconv.Atoi(field))(t))
		totalCount += watchCounts[len(watchCounts)-1]
	}
	if len(watchCounts) != 3 || watchCounts[0] < 800 || totalCount >= limit/2 {
		t.Fatalf("watches of each watcher: got %v, expected at least 800 for the first and fewer than %d in total", watchCounts, limit/2)
	}
}

func TestWatchersOfSeparateStoresLeaveMostInotifyInstances(t *testing.T) {
	t.Parallel()
	output := runInUserNamespace(t, "instances", 5, `
		base=$PWD; run() { store=$1; shift; BELAY_HOME=$base/state$store "$belay" -C "$base/workspace$store" "$@"; }
		trap 'for i in 1 2 3; do run $i watch --stop > /dev/null; done' EXIT
		mkdir workspace1 workspace2 workspace3
		run 1 watch > /dev/null; run 2 watch > /dev/null
		run 3 watch 2>&1 || true
		run 3 checkpoint > /dev/null`)
	contains(t, "the third watcher's error", output, "all 2 inotify instances")
}
