package engine

// CopyNotice names something that a copy did not keep. Its text may come from the guest: escape it before showing it.
type CopyNotice struct {
	Path    string `json:"path"`
	Message string `json:"message"`
}

// CopyReport lists what one copy did not keep.
type CopyReport struct {
	Notices  []CopyNotice `json:"notices,omitempty"`
	Unlisted int          `json:"unlisted,omitempty" doc:"The number of further notices, which are not listed."`
	size     int
}

// Add lists a notice, or only counts it once the list is long.
func (r *CopyReport) Add(notice CopyNotice) {
	const maxBytes, overhead = 40 << 10, 8 // Even if JSON makes it six times as long, it fits one of the agent's frames.
	if r.size += len(notice.Path) + len(notice.Message) + overhead; r.size > maxBytes {
		r.Unlisted++
	} else {
		r.Notices = append(r.Notices, notice)
	}
}
