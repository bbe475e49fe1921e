package dockerfile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/shell"

	"example.com/space/engine"
)

// unknown is the value, in a draft, of a word that depends on a base's environment. No Dockerfile holds it.
const unknown = "\x00"

// maxVariableBytes bounds what expansion yields in one plan: `ENV A=$A$A` doubles at each line.
const maxVariableBytes = 4 << 20

// variables is the environment that a word is expanded in.
type variables struct {
	values map[string]string
	// partial means that the base may set more.
	partial bool
	// guessed is set by reading a variable whose value is unknown.
	guessed bool
	// budget is the bytes that expansion may still yield.
	budget int
	growth growth
}

func (v *variables) Get(name string) (string, bool) {
	value, set := v.values[name]
	if value == unknown || !set && v.partial {
		v.guessed = true
	}
	if v.budget -= v.growth.read(name, len(value)); v.budget < 0 {
		return "", set
	}
	return value, set
}

func (v *variables) Keys() []string { return slices.Collect(maps.Keys(v.values)) }

func (v *variables) expand(lexer *shell.Lex, word string) (string, error) {
	if len(modifier.FindAllStringIndex(word, maxModifiers+1)) > maxModifiers {
		return "", fmt.Errorf("a word or heredoc has more than %d forms like ${A:-b}: split it", maxModifiers)
	}
	v.guessed, v.growth = false, growthOf(word)
	expanded, _, err := lexer.ProcessWord(word, v)
	switch {
	case v.budget < 0 || len(expanded) > maxVariableBytes:
		return "", fmt.Errorf("the variables could expand to more than %d MiB: use shorter values, or set them in a RUN",
			maxVariableBytes>>20)
	case v.guessed:
		return unknown, nil
	}
	return expanded, err
}

func platformArgs(target string) map[string]string {
	args := map[string]string{"TARGETSTAGE": cmp.Or(target, "default")}
	for _, side := range []string{"BUILD", "TARGET"} {
		args[side+"PLATFORM"], args[side+"OS"], args[side+"ARCH"] = engine.Platform, "linux", engine.Architecture
		args[side+"OSVERSION"], args[side+"VARIANT"] = "", ""
	}
	return args
}

func isProxyArg(name string) bool {
	return slices.Contains([]string{"http_proxy", "https_proxy", "ftp_proxy", "no_proxy", "all_proxy"}, strings.ToLower(name))
}

// proxies returns the proxy arguments that were given, in both cases.
func (f *File) proxies() map[string]string {
	proxies := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(f.Args)) {
		if value := f.Args[name]; isProxyArg(name) && value != "" {
			proxies[strings.ToLower(name)], proxies[strings.ToUpper(name)] = value, value
		}
	}
	return proxies
}

func (f *File) declareGlobals(commands []*instructions.ArgCommand, target string) error {
	f.globals = platformArgs(target)
	for name := range f.globals {
		if value, given := f.Args[name]; given {
			f.globals[name] = value
		}
	}
	globals := variables{values: f.globals, budget: maxVariableBytes}
	for _, command := range commands {
		if err := f.declare(command, &globals); err != nil {
			return errorAt(command.Location()[0].Start.Line, err)
		}
	}
	return nil
}

// declare gives each name of an ARG the build's value, or else its default, or else the global one.
func (f *File) declare(command *instructions.ArgCommand, into *variables) error {
	for _, arg := range command.Args {
		value, set := f.Args[arg.Key]
		if !set && arg.Value != nil {
			var err error
			if value, err = into.expand(shell.NewLex(f.escape), *arg.Value); err != nil {
				return err
			}
			set = true
		}
		if !set {
			value, set = f.globals[arg.Key]
		}
		if set {
			into.values[arg.Key] = value
		}
	}
	return nil
}

func (f *File) expandGlobal(word string) (string, error) {
	globals := variables{values: f.globals, budget: maxVariableBytes}
	return globals.expand(shell.NewLex(f.escape), word)
}
