package engine

import "time"

// BuildStep is one instruction of a Dockerfile, or a task that the build does before or after them.
type BuildStep struct {
	// Number counts the steps that the build runs, from 1 to Total.
	Number int `json:"number"`
	Total  int `json:"total"`
	// Stage is the stage's name or index. It is set only if the Dockerfile has several stages.
	Stage string `json:"stage,omitempty"`
	// Line is where the instruction starts, or zero for a step that is not in the Dockerfile.
	Line        int    `json:"line,omitempty"`
	Instruction string `json:"instruction"`
}

// BuildEventType is what a BuildEvent reports.
type BuildEventType string

// The types of BuildEvent, with the fields that each sets.
const (
	BuildStepStarted   BuildEventType = "step_started"  // Step
	BuildStepFinished  BuildEventType = "step_finished" // Step, Cached
	BuildOutput        BuildEventType = "output"        // Step, Text
	BuildTransfer      BuildEventType = "transfer"      // Step, Transfer
	BuildNotice        BuildEventType = "notice"        // Text
	BuildCacheExported BuildEventType = "cache"         // Cache
	BuildEnded         BuildEventType = "ended"         // Build; always the last
)

// BuildEvent is one piece of a build's progress.
type BuildEvent struct {
	// Seq counts from 1. It is zero for BuildEnded, and for what a client reports of its own uploads.
	Seq  Seq            `json:"seq,omitempty"`
	Type BuildEventType `json:"type"`
	Time time.Time      `json:"time"`

	Step   *BuildStep `json:"step,omitempty"`
	Cached bool       `json:"cached,omitempty"`
	// Text is valid UTF-8. Output comes from the guest, and may hold escape sequences.
	Text     string      `json:"text,omitempty"`
	Transfer *Transfer   `json:"transfer,omitempty"`
	Cache    *BuildCache `json:"cache,omitempty"`
	Build    *Build      `json:"build,omitempty"`
}

// Transfer is the progress of one download or upload.
type Transfer struct {
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
	// Total is zero while it is unknown.
	Total int64 `json:"total,omitempty"`
}
