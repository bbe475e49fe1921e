package store

import (
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// micros is a time in a column.
type micros int64

func now() micros { return microsOf(time.Now()) }

func microsOf(t time.Time) micros { return micros(t.UnixMicro()) }

func (m micros) time() time.Time { return time.UnixMicro(int64(m)).UTC() }

func (m *micros) optionalTime() *time.Time {
	if m == nil {
		return nil
	}
	return new(m.time())
}

// document is a value in a column of JSON text.
type document[T any] struct{ value *T }

func asJSON[T any](value *T) document[T] { return document[T]{value} }

// Value implements driver.Valuer.
func (d document[T]) Value() (driver.Value, error) {
	data, err := json.Marshal(d.value)
	return string(data), err
}

// Scan implements sql.Scanner.
func (d document[T]) Scan(column any) error {
	text, isText := column.(string)
	if !isText {
		return fmt.Errorf("expected JSON text, found %T", column)
	}
	return json.Unmarshal([]byte(text), d.value)
}

// storable replaces what PostgreSQL refuses in text. Messages can quote a guest's console.
func storable(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\uFFFD"), "\uFFFD")
}

// scanJSON reads a row whose only column is JSON.
func scanJSON[T any](row scanner) (value T, err error) {
	err = row.Scan(asJSON(&value))
	return value, err
}
