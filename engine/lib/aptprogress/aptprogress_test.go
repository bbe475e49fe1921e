package aptprogress

import (
	"slices"
	"testing"
)

func TestOutputBecomesABar(t *testing.T) {
	const output = "I: Retrieving InRelease \nI: Retrieving libc6 2.41\nI: Unpacking the base system...\nI: Unpacking libstdc++6:amd64...\n" +
		"0 upgraded, 2 newly installed, 0 to remove\n" +
		"Get:1 http://mirror.test trixie/main amd64 g++ amd64 4:14 [1 kB]\nSelecting g++\nUnpacking libc6:amd64 (2.41) ...\r\n" +
		"Unpacking g++ (4:14) ...\nSetting up libc6:amd64 (2.41) ...\nSetting up g++ (4:14) ...\n"
	var got []string
	w := Writer{Report: func(progress string) { got = append(got, progress) }}
	for piece := range slices.Chunk([]byte(output), 7) {
		_, _ = w.Write(piece)
	}
	want := []string{
		"downloading libc6", "unpacking libstdc++6", "[===                 ] 16% downloading g++", "[==========          ] 50% unpacking libc6",
		"[=============       ] 66% unpacking g++", "[================    ] 83% configuring libc6", "[====================] 100% configuring g++",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
