package engine

import "time"

// Deadline is when a sandbox is paused, suspended or deleted, however busy it is.
type Deadline struct {
	At     time.Time  `json:"at"`
	Action IdleAction `json:"action"`
}

// SetDeadline asks for a Deadline. Going to sleep, for whatever reason, removes it.
type SetDeadline struct {
	After      Duration   `json:"after" doc:"From now. 0s removes the deadline."`
	Action     IdleAction `json:"action,omitempty" doc:"By default the one that it has, or else delete."`
	ExtendOnly bool       `json:"extend_only,omitempty" doc:"Keeps a deadline that is later already."`
}

// Annotations are notes that a program keeps with a sandbox. Unlike labels they can change, and nothing selects by them.
type Annotations map[string]string
