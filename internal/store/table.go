package store

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/object"
)

// table maps a struct to the columns of a table whose key is id.
type table[T any] struct {
	name    string
	columns string
	// fields returns the row's id and a pointer for each column, in order.
	fields func(*T) (id *int64, columns []any)
}

func placeholders(n int) string {
	parameters := make([]string, n)
	for i := range parameters {
		parameters[i] = "$" + strconv.Itoa(i+1)
	}
	return strings.Join(parameters, ", ")
}

func (t table[T]) all(tx Tx, rest string, args ...any) ([]T, error) {
	var rows []T
	var row, blank T
	id, columns := t.fields(&row)
	err := tx.collect(append(columns, id), func() error {
		rows, row = append(rows, row), blank
		return nil
	}, "SELECT "+t.columns+", id FROM "+t.name+" "+rest, args...)
	return rows, err
}

func (t table[T]) one(tx Tx, rest string, args ...any) (T, error) {
	return first(t.all(tx, rest+" LIMIT 1", args...))
}

func (t table[T]) get(tx Tx, id int64) (T, error) { return t.one(tx, "WHERE id = $1", id) }

// insert adds the row and sets its id.
func (t table[T]) insert(tx Tx, row *T) (err error) {
	id, columns := t.fields(row)
	*id, err = scalar[int64](tx, "INSERT INTO "+t.name+" ("+t.columns+") VALUES ("+placeholders(len(columns))+") RETURNING id", columns...)
	return err
}

// text stores a string that may hold any bytes, which PostgreSQL's TEXT would refuse.
type text string

func (t *text) Value() (driver.Value, error) { return append([]byte{}, *t...), nil }

func (t *text) Scan(column any) error {
	var value sql.NullString
	err := value.Scan(column)
	*t = text(value.String)
	return err
}

func bytesOf(s string) *text { return (*text)(&s) }

// packed is text that is stored compressed.
type packed string

func (p *packed) Value() (driver.Value, error) { return object.Pack([]byte(*p)), nil }

func (p *packed) Scan(column any) error {
	raw, _ := column.([]byte)
	data, err := object.Unpack(raw)
	*p = packed(data)
	return err
}

// instant stores a time as nanoseconds since 1970, and the zero time as 0.
type instant time.Time

func (t *instant) Value() (driver.Value, error) {
	if time.Time(*t).IsZero() {
		return int64(0), nil
	}
	return time.Time(*t).UnixNano(), nil
}

func (t *instant) Scan(column any) error {
	*t = instant{}
	if nanos, _ := column.(int64); nanos != 0 {
		*t = instant(time.Unix(0, nanos))
	}
	return nil
}

// document stores a value as JSON.
type document[T any] struct{ value *T }

func asJSON[T any](value *T) document[T] { return document[T]{value} }

func (d document[T]) Value() (driver.Value, error) { return json.Marshal(d.value) }

func (d document[T]) Scan(column any) error {
	raw, _ := column.([]byte)
	if err := json.Unmarshal(raw, d.value); err != nil && column != nil {
		return fmt.Errorf("%w: %w", object.ErrCorrupt, err)
	}
	return nil
}

// changeList stores changes in their binary form, in which paths keep their bytes.
type changeList []object.Change

func (c *changeList) Value() (driver.Value, error) { return object.EncodeChanges(*c), nil }

func (c *changeList) Scan(column any) (err error) {
	raw, _ := column.([]byte)
	*c, err = object.DecodeChanges(raw)
	return err
}
