package store

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"example.com/space/engine/internal/service/problem"
)

var (
	nameAdjectives = strings.Fields(`amber azure bold brave brisk calm clear cool coral crisp deep eager early fair fast fine fleet
		fresh glad gold grand green happy jade keen kind light lively lucky mellow merry mild neat noble olive plain proud quick quiet
		rapid ready rosy sharp shy silver smart snowy solid sunny swift tidy vivid warm wise witty young`)
	nameNouns = strings.Fields(`alder aspen badger bay birch brook cedar cliff cloud comet crane creek delta dune eagle elm falcon fern
		finch fjord fox grove gull hare hawk heron hill ibis lake lark lynx maple meadow moss newt oak otter owl panda pine pond raven
		reef ridge river robin seal spruce stone swan tiger trout vale whale willow wren`)
)

// tryNames calls write, which affects no row if the name is taken. With generate and no name, it makes names up.
func tryNames(name string, generate bool, write func(name string) (affected int64, err error)) error {
	const plainAttempts, attempts = 3, 20
	generate = generate && name == ""
	for attempt := range attempts {
		if generate {
			name = nameAdjectives[rand.N(len(nameAdjectives))] + "-" + nameNouns[rand.N(len(nameNouns))]
		}
		if attempt >= plainAttempts {
			name += fmt.Sprint("-", 2+rand.N(998))
		}
		if affected, err := write(name); err != nil || affected > 0 {
			return err
		}
		if !generate {
			break
		}
	}
	return problem.SandboxNameTaken(name)
}
