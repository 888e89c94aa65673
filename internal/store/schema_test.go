package store

import (
	"slices"
	"testing"

	"github.com/belay/belay/internal/testutil"
)

func TestMigrationsApplyWholeOrNotAtAll(t *testing.T) {
	db := use(t, testutil.Database(t))
	tx := db.Autocommit(t.Context())
	if _, err := tx.AddMessage(0, []byte("kept")); err != nil {
		t.Fatal(err)
	}
	const step = `ALTER TABLE messages ADD COLUMN later BIGINT DEFAULT 7`
	if db.migrate(t.Context(), slices.Concat(migrations, []string{step, `NONSENSE`})) == nil {
		t.Fatal("a broken migration succeeded")
	}
	if format, err := db.format(t.Context()); format != len(migrations) {
		t.Fatalf("format %d after a failed migration: %v", format, err)
	}
	for range 2 {
		if err := db.migrate(t.Context(), slices.Concat(migrations, []string{step})); err != nil {
			t.Fatal(err)
		}
	}
	if later, err := scalar[int](tx, `SELECT later FROM messages`); later != 7 {
		t.Fatalf("the migrated row has %d: %v", later, err)
	}
}
