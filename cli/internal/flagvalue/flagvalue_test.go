package flagvalue

import (
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestSizes(t *testing.T) {
	for text, want := range map[string]MiB{
		"2g": 2048, "2GB": 2048, "2GiB": 2048, "2Gi": 2048, " 2 gb ": 2048, "512m": 512, "1.5G": 1536, ".5g": 512,
		"1t": 1 << 20, "1025k": 2, "1073741824": 1024, "1048576b": 1,
		"": 0, "512": 0, "0g": 0, "-1g": 0, "1,5g": 0, "2x": 0, "g": 0, "2t": 0, "1e3m": 0, "2ib": 0,
	} {
		var got MiB
		if err := got.Set(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestDurations(t *testing.T) {
	const invalid = -1
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "1h30m": 90 * time.Minute, "1H 30M": 90 * time.Minute, "30": 30 * time.Second, "0": 0,
		"0.5": time.Second / 2, "5 minutes": 5 * time.Minute, "1hr 2secs": time.Hour + 2*time.Second, "2 days": 48 * time.Hour,
		"250ms": time.Second / 4, "": invalid, "-1s": invalid, "soon": invalid, "1:30": invalid, "1 month": invalid,
	} {
		got := Duration(invalid)
		if err := got.Set(text); got != Duration(want) || (err != nil) != (want == invalid) {
			t.Errorf("%q: got %d, %v; want %v", text, got, err, want)
		}
	}
}

func TestSignals(t *testing.T) {
	for text, want := range map[string]Signal{
		"KILL": 9, "sigterm": 15, "SIGUSR1": 10, "winch": 28, "SYS": 31, "2": 2, "64": 64, "": 0, "SIG": 0, "0": 0, "65": 0, "-9": 0, "STAB": 0,
	} {
		var got Signal
		if err := got.Set(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestValuesReadWhatTheyPrint(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size, gotSize := MiB(rapid.IntRange(1, largestMiB).Draw(t, "size")), MiB(0)
		if err := gotSize.Set(size.String()); err != nil || gotSize != size {
			t.Fatalf("%s: got %s, %v", size, gotSize, err)
		}
		duration, gotDuration := Duration(rapid.Int64Min(1).Draw(t, "duration")), Duration(0)
		if err := gotDuration.Set(duration.String()); err != nil || gotDuration != duration {
			t.Fatalf("%s: got %s, %v", duration, gotDuration, err)
		}
		signal, gotSignal := Signal(rapid.IntRange(1, 64).Draw(t, "signal")), Signal(0)
		for _, text := range []string{signal.String(), strconv.Itoa(int(signal))} {
			if err := gotSignal.Set(text); err != nil || gotSignal != signal {
				t.Fatalf("%s: got %s, %v", text, gotSignal, err)
			}
		}
	})
}
