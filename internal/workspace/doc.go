// Package workspace is the base of the engine: the store handle, workspaces and their sessions, the writer
// lock and lease, and Tx, which locks a workspace, captures it, attributes its changes and commits them.
// Beginning a Tx recovers the operation journal, so applying and rolling back an operation live here too.
package workspace
