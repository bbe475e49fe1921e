package engine

import "path"

// WorkdirAnnotation holds the absolute path at which a sandbox's commands start, in place of its template's.
const WorkdirAnnotation = "workdir"

// Resolve returns the working directory of a command that asks for cwd, which may be empty or relative.
func (a Annotations) Resolve(cwd string) string {
	if workdir := a[WorkdirAnnotation]; path.IsAbs(workdir) && !path.IsAbs(cwd) {
		return path.Join(workdir, cwd)
	}
	return cwd
}
