package builds

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	userForm     = regexp.MustCompile(`^\w[\w.-]*(:\w[\w.-]*)?$`)
	variableName = regexp.MustCompile(`^[\w.-]+$`)
	modeForm     = regexp.MustCompile(`^0?[0-7]{1,4}$`)
)

func (r *recipe) run(command, user string) error {
	section := &r.outline[len(r.outline)-1]
	section.User = fmt.Sprintf("%.80s", cmp.Or(user, r.user))
	if user == "" || user == r.user {
		r.add("RUN", execForm(append(slices.Clone(loginShell), command)...))
		return nil
	}
	if r.roaming {
		command = "cd ~ 2>/dev/null; " + command
	}
	r.runAs(user, append(slices.Clone(loginShell), command)...)
	return checkUser(user)
}

func (r *recipe) env(pairs []string) error {
	var words []string
	var setsPath bool
	for pair := range slices.Chunk(pairs, 2) {
		if !variableName.MatchString(pair[0]) {
			return invalid("%.80q is not the name of a variable: write letters, digits and underscores", pair[0])
		}
		words, setsPath = append(words, pair[0]+"="+r.word(pair[1])), setsPath || pair[0] == "PATH"
	}
	if setsPath {
		r.script("", pathScript)
	}
	r.add("ENV", words...)
	return nil
}

// become makes the user's account if there is none, as E2B does.
func (r *recipe) become(user string) error {
	r.user = user
	name, _, _ := strings.Cut(user, ":")
	if _, err := strconv.Atoi(name); err == nil || name == rootUser || name == defaultUser {
		r.add("USER", word(user, ""))
	} else {
		r.script(name, accountScript)
	}
	if r.roaming {
		r.add("WORKDIR", word(homeOf(user), ""))
	}
	return checkUser(user)
}

// copy gives each COPY a folder of the context that holds one entry, so that no name of the user's is read as a pattern.
func (r *recipe) copy(p placement, dest, owner, mode string) error {
	if mode != "" && !modeForm.MatchString(mode) {
		return invalid("%.20q is not a mode: write it like 0755", mode)
	}
	link, err := r.archives.isLink(p.hash, p.from)
	if err = cmp.Or(checkUser(owner), err); err != nil {
		return err
	}
	source, name := string(p.step)+"/*", path.Base(p.from)
	if name == "." {
		name = "context"
	}
	// A Dockerfile's COPY follows a link that it names, and keeps one that is in a folder.
	if link {
		source = string(p.step) + "/"
		if folder, last := path.Split(dest); last != "" && last != "." && last != ".." {
			name, dest = last, cmp.Or(folder, "./")
		}
	}
	p.to = path.Join(string(p.step), name)
	r.placements = append(r.placements, p)
	flags := "--chown=" + owner
	if mode != "" {
		flags += " --chmod=" + mode
	}
	r.add("COPY", flags, execForm(source, r.word(dest)))
	return nil
}

func checkUser(user string) error {
	if len(user) > 64 || !userForm.MatchString(user) {
		return invalid("%.80q is not a user: write a name or a number, and optionally :group", user)
	}
	return nil
}

func homeOf(user string) string {
	name, _, _ := strings.Cut(user, ":")
	switch _, err := strconv.Atoi(name); {
	case name == rootUser || name == "0":
		return "/root"
	case err == nil || checkUser(name) != nil:
		return "/home/" + defaultUser
	default:
		return "/home/" + name
	}
}
