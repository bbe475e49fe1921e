package durable

import (
	"encoding/json"
	"fmt"
	"os"
)

// NewerFormatError refuses a file that a later build wrote.
type NewerFormatError struct {
	Path         string
	Found, Known int
}

func (e *NewerFormatError) Error() string {
	return fmt.Sprintf("%s has format %d, and this build reads up to format %d: upgrade space", e.Path, e.Found, e.Known)
}

type envelope[T any] struct {
	Format int `json:"format_version"`
	Record T   `json:"record"`
}

// WriteRecord replaces a JSON file that carries its format's version. The file survives a crash of the
// program whole. It survives a power cut only after Sync, which most records, describing live processes, can skip.
func WriteRecord[T any](path string, format int, record T) error {
	data, err := EncodeRecord(format, record)
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".staged", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".staged", path)
}

// ReadRecord reads what WriteRecord wrote in this format or an earlier one.
func ReadRecord[T any](path string, format int) (T, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return *new(T), err
	}
	return DecodeRecord[T](path, data, format)
}

// EncodeRecord returns the content of a record's file.
func EncodeRecord[T any](format int, record T) ([]byte, error) {
	return json.Marshal(envelope[T]{Format: format, Record: record})
}

// DecodeRecord undoes EncodeRecord. Its errors name path.
func DecodeRecord[T any](path string, data []byte, format int) (T, error) {
	var read envelope[T]
	err := json.Unmarshal(data, &read)
	if read.Format > format {
		return read.Record, &NewerFormatError{Path: path, Found: read.Format, Known: format}
	}
	if err != nil {
		return read.Record, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return read.Record, nil
}
