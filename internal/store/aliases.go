package store

// Aliases lists a session's aliases.
func (tx Tx) Aliases(session int64) ([]string, error) {
	return column[string](tx, `SELECT alias FROM aliases WHERE session = $1 ORDER BY alias`, session)
}
