// Package testutil gives tests a database: SQLite, or under the build tag integration PostgreSQL, so that
// the same tests run on both. Under that tag it also starts other servers, on loopback, and stops them again.
package testutil
