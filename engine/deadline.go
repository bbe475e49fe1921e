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

// SetDeadline asks for a Deadline. The deadline is removed when a client pauses or suspends the sandbox,
// but not when the engine does.
type SetDeadline struct {
	After      Duration   `json:"after" doc:"Counted from now, or for a new sandbox from when it starts running. 0s removes the deadline."`
	Action     IdleAction `json:"action,omitempty" doc:"The default is the action of the sandbox's last deadline, or delete."`
	ExtendOnly bool       `json:"extend_only,omitempty" doc:"Keeps the current deadline if it is later."`
}

func (d *SetDeadline) validate() error {
	switch {
	case d == nil:
		return nil
	case d.After < 0:
		return Errorf(CodeInvalidRequest, "a deadline after %s is in the past: give a positive duration, or 0s for none", d.After)
	case d.Action.validate() != nil:
		return Errorf(CodeInvalidRequest, "the deadline's action %.40q is unknown: use pause, suspend or delete", d.Action)
	default:
		return nil
	}
}

// Annotations are notes that a program keeps with a sandbox. Unlike labels, they can change, and lists cannot be filtered by them.
type Annotations map[string]string

// The limits on a sandbox's annotations. MaxAnnotationBytes counts all keys and values together.
const (
	MaxAnnotations     = 64
	MaxAnnotationBytes = 64 << 10
)

// Merge returns the annotations with the changes applied. An empty value removes its key.
// Merge fails if the result exceeds the limits.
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
