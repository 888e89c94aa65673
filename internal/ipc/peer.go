package ipc

import (
	"os"
	"strconv"
)

// Peer is the id of the process at the other end of a connection.
type Peer int

// File returns the path of one of the files in which the kernel describes the process.
func (p Peer) File(name string) string { return "/proc/" + strconv.Itoa(int(p)) + "/" + name }

// SeesSameFiles reports whether a path means to the peer what it means to this process.
func (p Peer) SeesSameFiles() bool { return p.Shares("ns/mnt") && p.Shares("root") }

// Shares reports whether one of the kernel's links, such as exe or ns/net, leads to the same thing for the peer as for this process.
func (p Peer) Shares(link string) bool {
	same, _ := p.Compare(link)
	return same
}

// Compare is Shares for a caller that must tell a peer that differs from one that has just ended.
func (p Peer) Compare(link string) (same bool, err error) {
	theirs, err := os.Stat(p.File(link))
	ours, _ := os.Stat("/proc/self/" + link)
	return err == nil && os.SameFile(theirs, ours), err
}
