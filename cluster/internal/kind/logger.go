package kind

import (
	"context"
	"fmt"
	"strings"
	"unicode"

	"sigs.k8s.io/kind/pkg/log"
)

// progressLogger passes on the names of Kind's steps, until ctx ends.
type progressLogger struct {
	ctx      context.Context
	progress func(string)
}

func (l progressLogger) V(level log.Level) log.InfoLogger {
	if level > 0 {
		return log.NoopInfoLogger{}
	}
	return l
}

func (l progressLogger) Info(message string) {
	if name, started := strings.CutPrefix(message, " • "); started && l.ctx.Err() == nil {
		name = strings.TrimRightFunc(name, func(r rune) bool { return r > unicode.MaxASCII || r == '.' || unicode.IsSpace(r) })
		l.progress(name)
	}
}

func (l progressLogger) Infof(format string, args ...any) { l.Info(fmt.Sprintf(format, args...)) }
func (progressLogger) Enabled() bool                      { return true }
func (progressLogger) Warn(string)                        {}
func (progressLogger) Warnf(string, ...any)               {}
func (progressLogger) Error(string)                       {}
func (progressLogger) Errorf(string, ...any)              {}
