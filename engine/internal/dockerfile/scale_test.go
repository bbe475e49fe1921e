package dockerfile

import (
	"fmt"
	"strings"
	"testing"
)

func repeated(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func BenchmarkScale(b *testing.B) {
	const stage = `FROM base AS stage%[1]d
ARG VERSION=1.%[1]d
ENV HOME=/home/app PATH=/opt/$VERSION/bin:$PATH
LABEL stage=%[1]d
WORKDIR /src/%[1]d
COPY go.mod go.sum ./
RUN --mount=type=cache,target=/cache go mod download
COPY part%[1]d/ ./
RUN make VERSION=${VERSION:-0} && make install
`
	for _, job := range []struct {
		name  string
		usual int
		text  func(size int) string
	}{
		{"instructions", 100, func(size int) string {
			return repeated(size/10, stage) + "FROM base\n" + repeated(size/10, "COPY --from=stage%d /out /out\n")
		}},
		{"heredoc-lines", 4000, func(size int) string { return "FROM base\nRUN <<END\n" + repeated(size, "echo %d\n") + "END\n" }},
		{"continued-lines", 4000, func(size int) string { return "FROM base\nRUN echo \\\n" + repeated(size, " %d \\\n") + " end\n" }},
	} {
		for _, size := range []int{job.usual, 10 * job.usual} {
			b.Run(fmt.Sprintf("%s/%d", job.name, size), func(b *testing.B) {
				b.ReportAllocs()
				for text := job.text(size); b.Loop(); {
					if _, err := Parse(text, Options{}); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
