package engine

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// Duration is a time.Duration written as text: "30s", "1.5m", "1h30m", "2d".
type Duration time.Duration

// ParseDuration reads Go's duration syntax, with an optional leading count of days. It refuses negative values.
func ParseDuration(text string) (Duration, error) {
	invalid := Errorf(CodeInvalidRequest, "%.40q is not a duration: write it like 30s, 1.5m, 1h30m or 2d", text)
	rest := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	var total time.Duration
	if count, afterDays, hasDays := strings.Cut(rest, "d"); hasDays {
		days, err := strconv.ParseFloat(count, 64)
		nanoseconds := days * float64(24*time.Hour)
		if err != nil || !(nanoseconds >= 0 && nanoseconds < math.MaxInt64) {
			return 0, invalid
		}
		total, rest = time.Duration(nanoseconds), afterDays
		if rest == "" {
			return Duration(total), nil
		}
	}
	part, err := time.ParseDuration(rest)
	if err != nil || part < 0 || total+part < 0 {
		return 0, invalid
	}
	return Duration(total + part), nil
}

func (d Duration) String() string {
	text := time.Duration(d).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	*d, err = ParseDuration(string(text))
	return err
}
