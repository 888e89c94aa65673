package watch

import (
	"fmt"
	"math"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// All of a user's watchers share one budget of inotify watches, and one of instances, whatever their process or store.
//
// A budget is divided into tokens. A watcher holds a token by binding an abstract Unix socket of that name. This
// needs no directory that all stores agree on, and the kernel releases the token when its process dies.
const (
	// budgetPercent is the share of each of the user's inotify limits that belay may use.
	budgetPercent = 45
	// maxTokenCount bounds the tokens of each budget, and so a watcher's file descriptors.
	maxTokenCount = 128
	// tokenRetryInterval is the time for which a watcher that found no free token does not look again.
	tokenRetryInterval = time.Second
)

// tokenPool describes the tokens of one budget.
type tokenPool struct {
	namePrefix            string
	tokenCount, tokenSize int
}

// readTokenPool returns the pool for resource, which is "watches" or "instances".
func readTokenPool(resource string) tokenPool {
	pool := tokenPool{namePrefix: fmt.Sprintf("@belay/%d/inotify-%s/", os.Geteuid(), resource)}
	limit := readLimit("/proc/sys/fs/inotify/max_user_" + resource)
	if namespaceLimit := readLimit("/proc/sys/user/max_inotify_" + resource); namespaceLimit < limit {
		limit = namespaceLimit
		pool.namePrefix += fmt.Sprintf("limit-%d/", limit) // Its tokens are smaller than those outside the user namespace.
	}
	if limit == math.MaxInt32 {
		limit = map[string]int{"watches": 8192, "instances": 128}[resource] // The kernel's lowest defaults.
	}
	budget := int(int64(limit) * budgetPercent / 100)
	pool.tokenCount = min(budget, maxTokenCount)
	pool.tokenSize = budget / max(pool.tokenCount, 1)
	return pool
}

// readLimit returns the number in the file at path, or math.MaxInt32 if there is none.
func readLimit(path string) int {
	text, _ := os.ReadFile(path)
	limit, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return math.MaxInt32
	}
	return limit
}

func (p tokenPool) getTokenName(index int) string { return p.namePrefix + strconv.Itoa(index) }

// watchQuota is one watcher's share of the budget of watches. It is not safe for concurrent use.
type watchQuota struct {
	pool tokenPool
	// sockets holds a descriptor for each token.
	sockets []int
	// nextIndex is where the search for a free token continues, and failedAt when it last found none.
	nextIndex int
	failedAt  time.Time
}

// reserve takes tokens until they cover watchCount watches, and reports whether they do.
func (q *watchQuota) reserve(watchCount int) bool {
	if watchCount > q.pool.tokenCount*q.pool.tokenSize {
		return false
	}
	for len(q.sockets)*q.pool.tokenSize < watchCount {
		if time.Since(q.failedAt) < tokenRetryInterval {
			return false
		}
		if !q.takeToken() {
			q.failedAt = time.Now()
			go requestRelease()
		}
	}
	return true
}

func (q *watchQuota) takeToken() bool {
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	for range q.pool.tokenCount {
		name := q.pool.getTokenName(q.nextIndex)
		q.nextIndex = (q.nextIndex + 1) % q.pool.tokenCount
		if unix.Bind(socket, &unix.SockaddrUnix{Name: name}) == nil {
			q.sockets = append(q.sockets, socket)
			return true
		}
	}
	_ = unix.Close(socket)
	return false
}

// shrinkTo releases the tokens that watchCount watches do not need.
func (q *watchQuota) shrinkTo(watchCount int) {
	for last := len(q.sockets) - 1; last >= 0 && last*q.pool.tokenSize >= watchCount; last-- {
		_ = unix.Close(q.sockets[last])
		q.sockets = q.sockets[:last]
	}
}

// takeInstanceToken returns the token for one inotify instance, which Close releases.
// A connection to it is another watcher's request to release unused watches.
func takeInstanceToken() (net.Listener, error) {
	pool := readTokenPool("instances")
	for index := range pool.tokenCount {
		if token, err := net.Listen("unix", pool.getTokenName(index)); err == nil {
			return token, nil
		}
	}
	return nil, fmt.Errorf("this user's watchers use all %d inotify instances of belay's budget, so %w", pool.tokenCount, ErrUnwatchable)
}

var requestingRelease sync.Mutex

// requestRelease asks each of the user's watchers to release its watches if it is idle.
func requestRelease() {
	if !requestingRelease.TryLock() {
		return
	}
	defer requestingRelease.Unlock()
	pool := readTokenPool("instances")
	for index := range pool.tokenCount {
		if conn, err := net.DialTimeout("unix", pool.getTokenName(index), time.Second); err == nil {
			_ = conn.Close()
		}
	}
}

// serveReleaseRequests handles requestRelease until the watcher's instance token is closed.
func (w *watcher) serveReleaseRequests() {
	for {
		conn, err := w.instanceToken.Accept()
		if err != nil {
			return
		}
		_ = conn.Close()
		w.releaseIfIdle()
	}
}

// releaseIfIdle drops all watches if the watcher has not been used for Options.ReleaseAfter. Its next scan is then a full one.
func (w *watcher) releaseIfIdle() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.queue != nil && len(w.watches) > 0 && time.Since(w.lastUsed) >= w.opts.ReleaseAfter {
		w.restart(w.budget)
	}
}
