package engine

// The sizes of a Page.
const (
	DefaultPageSize = 100
	MaxPageSize     = 1000
)

// Page is one part of a list. NextCursor is nil on the last page.
type Page[T any] struct {
	Data       []T     `json:"data"`
	NextCursor *string `json:"next_cursor"`
}
