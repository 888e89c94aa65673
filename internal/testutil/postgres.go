//go:build integration

package testutil

import (
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // It registers pgx.
)

// OnPostgres says which kind of database Database returns.
const OnPostgres = true

// nobody is the user that runs PostgreSQL in place of root, which it refuses.
const nobody = 65534

// Postgres is a server of the tests' own.
type Postgres struct {
	// Password is that of the only user.
	Password       string
	bin, dir, port string
	settings       []string
	process        *Process
}

// StartPostgres makes a cluster in a temporary directory and starts it with the settings, each NAME=VALUE.
func StartPostgres(settings ...string) (p *Postgres, err error) {
	p = &Postgres{Password: rand.Text(), settings: settings}
	if p.bin, err = postgresPrograms(); err != nil {
		return nil, err
	}
	if p.dir, err = os.MkdirTemp("", "belay-postgres-"); err != nil {
		return nil, err
	}
	if p.port, err = FreePort(); err == nil {
		err = p.initialize()
	}
	if err == nil {
		err = p.Start()
	}
	if err != nil {
		p.Remove()
		return nil, err
	}
	return p, nil
}

func postgresPrograms() (string, error) {
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(debian) > 0 {
		return filepath.Dir(debian[len(debian)-1]), nil
	}
	initdb, err := exec.LookPath("initdb")
	if err != nil {
		return "", errors.New("PostgreSQL is not installed; scripts/fleet-drill installs it")
	}
	return filepath.Dir(initdb), nil
}

func (p *Postgres) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(p.bin, program), append([]string{"-D", filepath.Join(p.dir, "data")}, args...)...)
	if cmd.Dir = p.dir; os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

func (p *Postgres) initialize() error {
	password := filepath.Join(p.dir, "password")
	err := os.WriteFile(password, []byte(p.Password), 0o644)
	if os.Geteuid() == 0 {
		err = errors.Join(err, os.Chown(p.dir, nobody, nobody))
	}
	if err != nil {
		return err
	}
	out, err := p.command("initdb", "--username=belay", "--pwfile="+password, "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync").CombinedOutput()
	if err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, out)
	}
	return nil
}

// Start starts the server, at the same port as before, and waits until it answers.
func (p *Postgres) Start() (err error) {
	args := []string{"-h", "127.0.0.1", "-p", p.port, "-k", ""}
	for _, setting := range p.settings {
		args = append(args, "-c", setting)
	}
	if p.process, err = Start(p.command("postgres", args...), filepath.Join(p.dir, "log"), syscall.SIGQUIT); err != nil {
		return err
	}
	return p.process.Await(func() error { return p.administer(`SELECT 1`) })
}

// OfferTLS restarts the server with a certificate and its key, and the authority for those of its clients, each in PEM form.
func (p *Postgres) OfferTLS(cert, key, authority []byte) (err error) {
	for setting, content := range map[string][]byte{"ssl_cert_file": cert, "ssl_key_file": key, "ssl_ca_file": authority} {
		path := filepath.Join(p.dir, setting)
		if err = errors.Join(err, os.WriteFile(path, content, 0o600)); os.Geteuid() == 0 {
			err = errors.Join(err, os.Chown(path, nobody, nobody))
		}
		p.settings = append(p.settings, setting+"="+path)
	}
	p.settings = append(p.settings, "ssl=on")
	p.Crash()
	return errors.Join(err, p.Start())
}

// Crash stops the server without a checkpoint or a word to its clients, so that it must recover when it starts.
func (p *Postgres) Crash() { p.process.Stop(syscall.SIGQUIT) }

// Log returns the server's log.
func (p *Postgres) Log() string { return p.process.Log() }

// Remove stops the server and deletes its files.
func (p *Postgres) Remove() {
	if p.process != nil {
		p.Crash()
	}
	_ = os.RemoveAll(p.dir)
}

func (p *Postgres) address(database string) string {
	return fmt.Sprintf("postgres://belay:%s@127.0.0.1:%s/%s?sslmode=disable", p.Password, p.port, database)
}

func (p *Postgres) administer(statement string) error {
	db, err := sql.Open("pgx", p.address("postgres"))
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.Exec(statement)
	return err
}

// NewDatabase makes an empty database, and returns connections to it that last as long as the test, and its address.
func (p *Postgres) NewDatabase(t testing.TB) (db *sql.DB, address string) {
	t.Helper()
	name := "test_" + strings.ToLower(rand.Text())
	err := p.administer(`CREATE DATABASE ` + name)
	if err == nil {
		db, err = sql.Open("pgx", p.address(name))
	}
	if err != nil {
		t.Fatal(err)
	}
	db.SetMaxIdleConns(16)
	t.Cleanup(func() {
		_ = db.Close()
		_ = p.administer(`DROP DATABASE ` + name + ` WITH (FORCE)`) // It only saves disk space.
	})
	return db, p.address(name)
}

var shared struct {
	once     sync.Once
	postgres *Postgres
	err      error
}

// SharedPostgres returns the server that a package's tests share, and must not stop.
func SharedPostgres(t testing.TB) *Postgres {
	t.Helper()
	shared.once.Do(func() { shared.postgres, shared.err = StartPostgres("fsync=off", "max_connections=300") })
	if shared.err != nil {
		t.Fatal(shared.err)
	}
	return shared.postgres
}

// Main runs a package's tests, and stops what they shared.
func Main(m *testing.M) int {
	code := m.Run()
	if shared.postgres != nil {
		shared.postgres.Remove()
	}
	return code
}

// Database returns an empty database that lasts as long as the test.
func Database(t testing.TB) *sql.DB {
	t.Helper()
	db, _ := SharedPostgres(t).NewDatabase(t)
	return db
}
