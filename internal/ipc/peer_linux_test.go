package ipc_test

import (
	"os/exec"
	"testing"

	"github.com/belay/belay/internal/ipc"
)

func TestPeerThatExitedIsNotForeignProgram(t *testing.T) {
	other := exec.Command("sleep", "60")
	if err := other.Start(); err != nil {
		t.Fatal(err)
	}
	peer := ipc.Peer(other.Process.Pid)
	if same, err := peer.Compare("exe"); same || err != nil {
		t.Errorf("while it runs: %t, %v", same, err)
	}
	_, _ = other.Process.Kill(), other.Wait()
	if same, err := peer.Compare("exe"); same || err == nil {
		t.Errorf("once it has ended: %t, %v", same, err)
	}
}
