package engine

// CopyNotice names something that a copy did not keep. Its text may come from the guest: escape it before showing it.
type CopyNotice struct {
	Path    string `json:"path"`
	Message string `json:"message"`
}

// CopyReport lists what one copy did not keep.
type CopyReport struct {
	Notices  []CopyNotice `json:"notices,omitempty"`
	Unlisted int          `json:"unlisted,omitempty" doc:"How many more there are."`
	size     int
}

// Add lists a notice, or only counts it once the list is long.
func (r *CopyReport) Add(notice CopyNotice) {
	const maxBytes, overhead = 40 << 10, 8 // JSON can make it six times as long, which still fits a frame of the agent's
	if r.size += len(notice.Path) + len(notice.Message) + overhead; r.size > maxBytes {
		r.Unlisted++
	} else {
		r.Notices = append(r.Notices, notice)
	}
}
