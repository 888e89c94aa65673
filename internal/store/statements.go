package store

import (
	"database/sql"
	"sync"
)

// statements keeps SQLite's compiled form of the queries that a long-lived process repeats.
// Compiling a query takes longer than running it.
type statements struct {
	mu       sync.Mutex
	uses     map[string]int
	compiled map[string]*sql.Stmt
}

// compiled returns the query's statement for use in tx, or nil if none is kept. A
// transaction has only one of each, so its rows must be read before it is run again.
func (tx Tx) compiled(query string, args []any) *sql.Stmt {
	// Keeping one may take a second connection, which a process that runs one command should not pay for.
	const minUsesToCache, maxQueries = 8, 512
	if tx.db.file == "" || len(args) == 0 { // A pragma does its work as it is compiled.
		return nil
	}
	s := &tx.db.statements
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.uses == nil {
		s.uses, s.compiled = map[string]int{}, map[string]*sql.Stmt{}
	}
	if s.uses[query] > 0 || len(s.uses) < maxQueries {
		s.uses[query]++
	}
	if s.uses[query] == minUsesToCache {
		s.compiled[query], _ = tx.db.sql.Prepare(tx.db.dialect(query)) // If it is at fault, running it says so.
	}
	if begun, ok := tx.on.(*sql.Tx); ok && s.compiled[query] != nil {
		return begun.Stmt(s.compiled[query])
	}
	return s.compiled[query]
}
