package engine

import (
	"maps"
	"time"
)

// Deadline is when a sandbox is paused, suspended or deleted, however busy it is.
type Deadline struct {
	At     time.Time  `json:"at"`
	Action IdleAction `json:"action"`
}

// SetDeadline asks for a Deadline. A pause or a suspend that a client asks for removes it. Those of the engine keep it.
type SetDeadline struct {
	After      Duration   `json:"after" doc:"From now, or for a new sandbox from when it runs. 0s removes the deadline."`
	Action     IdleAction `json:"action,omitempty" doc:"By default the last one that it had, or else delete."`
	ExtendOnly bool       `json:"extend_only,omitempty" doc:"Keeps a deadline that is later already."`
}

func (d *SetDeadline) validate() error {
	switch {
	case d == nil:
		return nil
	case d.After < 0:
		return Errorf(CodeInvalidRequest, "a deadline after %s is in the past: give a time to come, or 0s for none", d.After)
	case d.Action.validate() != nil:
		return Errorf(CodeInvalidRequest, "the deadline's action %.40q is unknown: use pause, suspend or delete", d.Action)
	default:
		return nil
	}
}

// Annotations are notes that a program keeps with a sandbox. Unlike labels they can change, and nothing selects by them.
type Annotations map[string]string

// The bounds of a sandbox's annotations. The bytes are those of all keys and values.
const (
	MaxAnnotations     = 64
	MaxAnnotationBytes = 64 << 10
)

// Merge returns the annotations with the changes on top, and without those whose value is empty. It fails if they are out of bounds.
func (a Annotations) Merge(changes Annotations) (Annotations, error) {
	merged := Annotations{}
	maps.Copy(merged, a)
	maps.Copy(merged, changes)
	maps.DeleteFunc(merged, func(_, value string) bool { return value == "" })
	return merged, merged.validate()
}

func (a Annotations) validate() error {
	var count, size int
	for key, value := range a {
		if key == "" {
			return Errorf(CodeInvalidRequest, "an annotation has no key: give each one")
		}
		if value != "" {
			count, size = count+1, size+len(key)+len(value)
		}
	}
	if count > MaxAnnotations || size > MaxAnnotationBytes {
		return Errorf(CodeInvalidRequest, "%d annotations of %d bytes are too much: a sandbox keeps up to %d, of %d bytes in all",
			count, size, MaxAnnotations, MaxAnnotationBytes)
	}
	return nil
}
