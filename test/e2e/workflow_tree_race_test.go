//go:build unix && race

package e2e

// mainJobTree is small here, since the race detector slows a first capture down many times.
const mainJobTree = "errors container net"
