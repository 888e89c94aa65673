package daemon

import (
	"bytes"
	"os"
	"slices"
	"sync"

	"github.com/belay/belay/internal/ipc"
)

// hasSamePrivileges reports whether peer has the credentials, limits and namespaces of this process,
// so that running its command neither escapes its sandbox nor imposes another.
func hasSamePrivileges(peer ipc.Peer) bool {
	privileges := readPrivileges(peer)
	return privileges != nil && bytes.Equal(privileges, getOwnPrivileges()) &&
		peer.SeesSameFiles() && peer.Shares("ns/user") && peer.Shares("ns/net") && peer.Shares("ns/pid")
}

var getOwnPrivileges = sync.OnceValue(func() []byte { return readPrivileges(ipc.Peer(os.Getpid())) })

// readPrivileges returns nil if the status of peer is unreadable.
func readPrivileges(peer ipc.Peer) (privileges []byte) {
	status, err := os.ReadFile(peer.File("status"))
	if err != nil {
		return nil
	}
	fields := []string{"Umask", "Uid", "Gid", "Groups", "CapEff", "NoNewPrivs", "Seccomp", "Seccomp_filters"}
	for line := range bytes.Lines(status) {
		if name, _, _ := bytes.Cut(line, []byte(":")); slices.Contains(fields, string(name)) {
			privileges = append(privileges, line...)
		}
	}
	limits, _ := os.ReadFile(peer.File("limits"))
	label, _ := os.ReadFile(peer.File("attr/current")) // It exists only under a security module such as AppArmor or SELinux.
	return slices.Concat(privileges, limits, label)
}
