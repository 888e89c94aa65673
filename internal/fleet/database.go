package fleet

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/config"
)

const (
	defaultConnections = 16
	// minConnections leaves some free beside those that the store's locks can take.
	minConnections = 8
	// outageTimeout is how long to wait for a database that is restarting, or a Temporal that is starting.
	outageTimeout = 10 * time.Second
)

func (e environment) databaseConfig() (*pgx.ConnConfig, error) {
	if e.database == "" {
		return nil, errors.New("set BELAY_FLEET_DATABASE to PostgreSQL's address, as postgres://USER:PASSWORD@HOST/DATABASE")
	}
	parsed, err := pgx.ParseConfig(e.database)
	if unread, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("read a file that BELAY_FLEET_DATABASE or a PG variable names: %w", unread)
	} else if err != nil { // The parser's own words can hold the password.
		return nil, errors.New("BELAY_FLEET_DATABASE is not an address like postgres://USER:PASSWORD@HOST/DATABASE, or names a certificate or a key that cannot be used")
	}
	if parsed.ConnectTimeout == 0 {
		parsed.ConnectTimeout = outageTimeout
	}
	return parsed, nil
}

// retryingConnector waits for a database that it has reached before, so that a restart fails only what was under way.
type retryingConnector struct {
	driver.Connector
	reached atomic.Bool
}

func (c *retryingConnector) Connect(ctx context.Context) (driver.Conn, error) {
	for deadline := time.Now().Add(outageTimeout); ; {
		conn, err := c.Connector.Connect(ctx)
		if err == nil {
			c.reached.Store(true)
			return conn, nil
		}
		const startingUp = "57P03"
		refusal, refused := errors.AsType[*pgconn.PgError](err)
		if !c.reached.Load() || refused && refusal.Code != startingUp || time.Now().After(deadline) || !sleep(ctx, 200*time.Millisecond) {
			return nil, err
		}
	}
}

// sleep reports whether the time has passed, and not ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// database is the store, with its pool of connections.
type database struct {
	*app.Host
	pool *sql.DB
	// scratch is a state directory that goes when the store is closed.
	scratch string
}

// openDatabase opens the store, and makes its tables if need be. With no stateDir, it uses a temporary one.
func openDatabase(ctx context.Context, address *pgx.ConnConfig, connections int, stateDir string) (*database, error) {
	if connections < minConnections {
		return nil, fmt.Errorf("--connections must be at least %d", minConnections)
	}
	user, err := config.User()
	if err != nil {
		return nil, err
	}
	d := &database{pool: sql.OpenDB(&retryingConnector{Connector: stdlib.GetConnector(*address)})}
	d.pool.SetMaxOpenConns(connections)
	d.pool.SetMaxIdleConns(connections)
	if err = d.pool.PingContext(ctx); err != nil {
		err = fmt.Errorf("reach PostgreSQL: %w\nCheck that it is running, and BELAY_FLEET_DATABASE", err)
	}
	if err == nil && stateDir == "" {
		d.scratch, err = os.MkdirTemp("", "belay-fleet-")
		stateDir = d.scratch
	}
	if err == nil {
		d.Host, err = app.OpenDB(ctx, d.pool, stateDir, user, belay.Options{Warn: func(message string) { slog.Warn(message) }})
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Close closes the connections.
func (d *database) Close() error { return errors.Join(d.pool.Close(), os.RemoveAll(d.scratch)) }
