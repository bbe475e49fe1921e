package service

import (
	"maps"
	"reflect"
	"slices"

	"example.com/space/engine"
)

// mirror is what a stream's reader knows of one kind of object, and sends it what differs.
type mirror[T any] struct {
	key    func(T) string
	change func(*T) engine.Change
	list   func() ([]T, error)
	// get reads one by its key, and fails with CodeNotFound if the organization has none. It is nil for a kind without ids.
	get  func(key string) (T, error)
	send func(engine.Change)

	known map[string]T
}

// kind is a mirror of any type.
type kind interface {
	readAll() error
	read(key string) error
	replay()
}

func (m *mirror[T]) readAll() error {
	items, err := m.list()
	if err != nil {
		return err
	}
	missing := maps.Clone(m.known)
	for _, item := range items {
		delete(missing, m.key(item))
	}
	// Removals go first, since a newcomer may have taken a name over.
	for _, key := range slices.Sorted(maps.Keys(missing)) {
		if m.get == nil {
			m.remove(key)
		} else if err := m.read(key); err != nil { // It may only be too old for the list.
			return err
		}
	}
	for _, item := range items {
		m.put(item)
	}
	return nil
}

func (m *mirror[T]) read(key string) error {
	item, err := m.get(key)
	switch {
	case err == nil:
		m.put(item)
	case engine.CodeOf(err) == engine.CodeNotFound:
		m.remove(key)
	default:
		return err
	}
	return nil
}

func (m *mirror[T]) put(item T) {
	if before, found := m.known[m.key(item)]; found && reflect.DeepEqual(before, item) {
		return
	}
	if m.known == nil {
		m.known = map[string]T{}
	}
	m.known[m.key(item)] = item
	m.send(m.change(&item))
}

func (m *mirror[T]) remove(key string) {
	if last, found := m.known[key]; found {
		delete(m.known, key)
		change := m.change(&last)
		change.Removed = true
		m.send(change)
	}
}

// replay sends all that is known. Ids sort by age, so a parent comes before its forks.
func (m *mirror[T]) replay() {
	for _, key := range slices.Sorted(maps.Keys(m.known)) {
		m.send(m.change(new(m.known[key])))
	}
}
