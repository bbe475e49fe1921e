// Package flagvalue reads sizes, durations and signals as people type them. Each type is a flag's value.
package flagvalue

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-units"

	"example.com/space/engine"
)

// MiB is a size. As in docker, every unit is a power of 1024, however it is spelled.
type MiB int

const largestMiB = 1 << 20

// Set reads 2g, 2GB, 2GiB, 1.5 G or 512m, rounding up to a whole MiB.
func (m *MiB) Set(text string) error {
	text = strings.ToLower(strings.TrimSpace(text))
	if strings.HasSuffix(text, "i") { // as Kubernetes writes it
		text += "b"
	}
	size, err := units.RAMInBytes(text)
	switch {
	case err != nil || strings.ContainsAny(text, "enx"): // RAMInBytes also reads exponents, Inf, NaN and hexadecimal
		return errors.New("write a size like 512MiB, 2g or 1.5GB")
	case size == 0:
		return errors.New("a size must be more than zero")
	case size < 0 || size > largestMiB*units.MiB: // negative after an overflow
		return errors.New("the largest size is " + MiB(largestMiB).String())
	case strings.Trim(text, "0123456789.") == "" && size <= largestMiB: // a larger number can only be bytes
		return errors.New("give it a unit, like " + text + "MiB or " + text + "GiB")
	}
	*m = MiB((size + units.MiB - 1) / units.MiB)
	return nil
}

func (m MiB) String() string {
	switch {
	case m == 0:
		return ""
	case m%1024 == 0:
		return strconv.Itoa(int(m)/1024) + "GiB"
	default:
		return strconv.Itoa(int(m)) + "MiB"
	}
}

// Type names the value in help.
func (MiB) Type() string { return "size" }

// Duration is a length of time.
type Duration engine.Duration

// Set reads 90s, 1h30m, 2d or "5 minutes". As in timeout(1), a bare number is seconds.
func (d *Duration) Set(text string) error {
	text = strings.ToLower(strings.TrimSpace(text))
	if strings.Trim(text, "0123456789.") == "" {
		text += "s"
	}
	words := regexp.MustCompile(`(sec(ond)?|min(ute)?|h(ou)?r|day)s?`)
	parsed, err := engine.ParseDuration(words.ReplaceAllStringFunc(text, func(word string) string { return word[:1] }))
	if err != nil {
		return errors.New("write a duration like 30s, 1.5m, 1h30m or 2d")
	}
	*d = Duration(parsed)
	return nil
}

func (d Duration) String() string {
	if d == 0 {
		return ""
	}
	return engine.Duration(d).String()
}

// Type names the value in help.
func (Duration) Type() string { return "duration" }

// Timeout is a Duration that may be "never", which is zero.
type Timeout struct {
	// Value is nil until it is set.
	Value *engine.Duration
}

// Set reads never, or what a Duration does.
func (t *Timeout) Set(text string) error {
	var length Duration
	if !strings.EqualFold(strings.TrimSpace(text), "never") && length.Set(text) != nil {
		return errors.New("write a duration like 90s, 1h30m or 2d, or never")
	}
	t.Value = new(engine.Duration(length))
	return nil
}

func (t Timeout) String() string {
	switch {
	case t.Value == nil:
		return ""
	case *t.Value == 0:
		return "never"
	default:
		return t.Value.String()
	}
}

// Type names the value in help.
func (Timeout) Type() string { return "duration" }

// ParsePreset reads the name of a network preset.
func ParsePreset(text string) (engine.NetworkPreset, error) {
	preset := engine.NetworkPreset(strings.ToLower(strings.TrimSpace(text)))
	if !slices.Contains([]engine.NetworkPreset{engine.NetworkOpen, engine.NetworkPackages, engine.NetworkNone}, preset) {
		return preset, errors.New("use open, packages or none")
	}
	return preset, nil
}
