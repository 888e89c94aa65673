//go:build integration

package fleet_test

import (
	"bytes"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/internal/testutil"
)

// cutter stands before PostgreSQL. It lets the commits that matter through, and cuts the connection in place of the answer.
type cutter struct {
	database string
	cuts     atomic.Int32
}

var momentous = regexp.MustCompile(`"type":"(queue.added|turn.started|reply.recorded|tool.finished|tool.started.*sh post)`)

func (c *cutter) serve(listener net.Listener) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		server, err := net.Dial("tcp", c.database)
		if err != nil {
			client.Close()
			continue
		}
		var matters bool
		var committing atomic.Bool
		go relay(server, client, func(sent []byte) bool {
			matters = matters || momentous.Match(sent)
			if bytes.HasSuffix(sent, []byte("commit\x00")) && matters {
				committing.Store(true)
				c.cuts.Add(1)
			}
			matters = matters && !bytes.HasSuffix(sent, []byte("rollback\x00"))
			return true
		})
		go relay(client, server, func([]byte) bool { return !committing.Load() })
	}
}

func relay(to, from net.Conn, passes func([]byte) bool) {
	defer to.Close()
	for buffer := make([]byte, 1<<20); ; {
		n, err := from.Read(buffer)
		if err != nil || !passes(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func TestCommitsWhoseAnswersAreLostDoubleNothing(t *testing.T) {
	t.Parallel()
	d := newDrill(t, testutil.SharedPostgres(t))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer listener.Close()
	address := must(url.Parse(d.database))(t)
	between := &cutter{database: address.Host}
	go between.serve(listener)
	address.Host = listener.Addr().String()
	d.env = append(d.env, "BELAY_FLEET_DATABASE="+address.String())
	d.serve()
	d.addWorker("w")
	d.startSessions(1)

	d.turns++
	prompt := fields{"text": "s0/1", "key": "first"}
	d.expect(http.StatusServiceUnavailable, "POST /sessions/s0/queue", prompt)
	d.do("POST /sessions/s0/queue", prompt)
	d.settled("s0")
	// The post's intent was committed, and the worker could not know that, so it was neither made then nor later.
	if _, unknown := d.verify(); unknown != 1 || len(d.postsSoFar()) > 0 || between.cuts.Load() < 10 {
		t.Errorf("after %d cuts, %d effects are unknown and these were sent: %v", between.cuts.Load(), unknown, d.postsSoFar())
	}
}
