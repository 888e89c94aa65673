//go:build unix && !race

package e2e

// mainJobTree is the part of the Go toolchain's source on which the main job runs.
const mainJobTree = "."
