package flagvalue

import "testing"

func FuzzSize(f *testing.F) {
	for _, seed := range []string{"512m", "1.5 GiB", ".5t", "1k", "2147483648", "0g", "4", "9e9g"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var first, second MiB
		if first.Set(text) != nil {
			return
		}
		if err := second.Set(first.String()); err != nil || first != second || first < 1 || first > largestMiB {
			t.Fatalf("%q is %d MiB, printed as %q, which is %d (%v)", text, first, first, second, err)
		}
	})
}
