package builds

import (
	"cmp"
	_ "embed" // the scripts
	"fmt"
	"slices"
	"strconv"
	"strings"
)

var (
	//go:embed scripts/tools.sh
	toolsScript string
	//go:embed scripts/account.sh
	accountScript string
	//go:embed scripts/sudo.sh
	sudoScript string
	//go:embed scripts/path.sh
	pathScript string
)

const (
	defaultUser = "user"
	rootUser    = "root"
)

var loginShell = []string{"/bin/bash", "-l", "-c"}

// step is one of a build, as the SDKs send it.
type step struct {
	Type      string   `json:"type"`
	Args      []string `json:"args"`
	FilesHash string   `json:"filesHash"`
	Force     bool     `json:"force"`
	// These have had their effect in the client, on what it uploaded.
	ForceUpload     bool `json:"forceUpload"`
	ResolveSymlinks bool `json:"resolveSymlinks"`
	Gzip            bool `json:"gzip"`
}

// base is what a build starts from.
type base struct {
	// from is the word after FROM.
	from string
	// provisioned means that it has the default user and bash.
	provisioned bool
	// user and workdir are empty where E2B's defaults apply.
	user, workdir string
}

// recipe is a build as a Dockerfile.
type recipe struct {
	lines      []string
	args       map[string]string
	outline    outline
	placements []placement
	// forcedFrom is the line of the first step that must run again, or zero.
	forcedFrom int

	archives archives
	user     string
	// roaming means that no workdir has been set, so that each user works in their home.
	roaming bool
	// noWorkdir is set if the Dockerfile has a WORKDIR only for the sake of its own steps.
	noWorkdir bool
}

func (r *recipe) dockerfile() string { return strings.Join(r.lines, "\n") + "\n" }

func (r *recipe) add(instruction string, words ...string) {
	r.lines = append(r.lines, instruction+" "+strings.Join(words, " "))
}

func (r *recipe) begin(name stepName, title string) {
	r.outline = append(r.outline, section{Line: len(r.lines) + 1, Step: name, Title: fmt.Sprintf("%.300s", title)})
}

// translate fails with a *stepError.
func translate(from base, steps []step, open archives) (*recipe, error) {
	r := &recipe{archives: open, user: cmp.Or(from.user, defaultUser)}
	r.roaming = from.workdir == "" || from.workdir == homeOf(r.user)
	r.begin(baseStep, "FROM "+from.from)
	r.add("FROM", from.from)
	if !from.provisioned {
		r.script(defaultUser, toolsScript, accountScript, sudoScript, pathScript)
	}
	if len(steps) > 0 && from.workdir == "" { // E2B's steps start in the user's home
		r.add("WORKDIR", word(homeOf(r.user), ""))
	}
	r.add("SHELL", execForm(loginShell...))
	for i, s := range steps {
		name := stepName(strconv.Itoa(i + 1))
		s.Type = strings.ToUpper(s.Type)
		r.begin(name, s.title())
		if s.Force && r.forcedFrom == 0 {
			r.forcedFrom = len(r.lines) + 1
		}
		if err := r.translate(name, s); err != nil {
			return nil, &stepError{name, err}
		}
	}
	r.noWorkdir = r.roaming && len(steps) > 0 && from.workdir == ""
	return r, nil
}

// title leaves out the values of variables, which may be secret.
func (s step) title() string {
	var shown []string
	for i, arg := range s.Args {
		if s.Type == "ENV" && i%2 == 0 || s.Type != "ENV" && i == 0 || s.Type == "COPY" && i == 1 {
			shown = append(shown, arg)
		}
	}
	return s.Type + " " + strings.Join(shown, " ")
}

func (r *recipe) translate(name stepName, s step) error {
	if strings.ContainsRune(strings.Join(s.Args, ""), 0) {
		return invalid("it holds a NUL character")
	}
	arg, count := slices.Concat(s.Args, make([]string, 4)), len(s.Args)
	switch {
	case s.Type == "RUN" && count >= 1 && count <= 2:
		return r.run(arg[0], arg[1])
	case s.Type == "COPY" && count >= 2 && count <= 4:
		return r.copy(placement{step: name, hash: s.FilesHash, from: rootOf(arg[0])}, arg[1], cmp.Or(arg[2], r.user), arg[3])
	case s.Type == "ENV" && count >= 2 && count%2 == 0:
		return r.env(s.Args)
	case s.Type == "WORKDIR" && count == 1:
		r.roaming = false
		r.add("WORKDIR", r.word(arg[0]))
		return nil
	case s.Type == "USER" && count == 1:
		return r.become(arg[0])
	default:
		return invalid("space does not support a step %.20q with %d arguments: there are RUN command [user], COPY source destination [owner [mode]], "+
			"ENV name value..., WORKDIR folder and USER name", s.Type, count)
	}
}

func (r *recipe) word(text string) string {
	if strings.ContainsAny(text, "\r\n") && r.args == nil {
		r.args = map[string]string{lineFeedArg: "\n", returnArg: "\r"}
		r.add("ARG", lineFeedArg, returnArg)
	}
	return word(text, homeOf(r.user))
}

func (r *recipe) runAs(user string, command ...string) {
	r.add("USER", word(user, ""))
	r.add("RUN", execForm(command...))
	r.add("USER", word(r.user, ""))
}

// script runs scripts as root, with an account's name in $name.
func (r *recipe) script(name string, scripts ...string) {
	r.runAs(rootUser, "/bin/sh", "-c", "name=$1\n"+strings.Join(scripts, ""), "sh", name)
}
