package sample

import "testing"

func TestPasses(t *testing.T) { t.Log("all is well\n--- SKIP: TestOfAChildProcess (0.00s)") }

func TestSkips(t *testing.T) {
	for _, animal := range []string{"cat", "dog"} {
		t.Run(animal, func(t *testing.T) {
			t.Cleanup(func() { t.Logf("cleaned up after the %s | (twice)", animal) })
			t.Parallel()
			t.Skipf("needs a %s", animal)
		})
	}
}

func TestSkipsSilently(t *testing.T) { t.SkipNow() }

func TestFails(t *testing.T) { t.Error("first line\nsecond line") }

func TestPanics(*testing.T) { panic("oh no") }
