package builds

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"example.com/space/engine"
	"example.com/space/engine/internal/dockerfile"
)

type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

func check(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// uploads packs the entries that a hash lists: a name, a folder's name/, or name>target for a link.
func uploads(hash string) (io.ReadCloser, error) {
	var packed bytes.Buffer
	out := tar.NewWriter(&packed)
	for entry := range strings.FieldsSeq(hash) {
		header := tar.Header{Typeflag: tar.TypeReg, Mode: 0o644}
		var link bool
		if header.Name, header.Linkname, link = strings.Cut(entry, ">"); link {
			header.Typeflag = tar.TypeSymlink
		} else if strings.HasSuffix(entry, "/") {
			header.Typeflag = tar.TypeDir
		}
		if err := out.WriteHeader(&header); err != nil {
			return nil, err
		}
	}
	err := out.Close()
	return io.NopCloser(&packed), err
}

func planned(t fataler, steps ...step) (*recipe, dockerfile.Stage) {
	t.Helper()
	r, err := translate(base{from: "image"}, steps, uploads)
	check(t, err)
	file, err := dockerfile.Parse(r.dockerfile(), dockerfile.Options{Args: r.args})
	check(t, err)
	stages, err := file.Plan(map[string]engine.ImageConfig{"image": {Env: map[string]string{"PATH": "/bin"}}})
	check(t, err)
	if len(stages) != 1 || len(stages[0].Steps) != len(r.lines) {
		t.Fatalf("%d stages, and not one step a line, from:\n%s", len(stages), r.dockerfile())
	}
	return r, stages[0]
}

var hostile = rapid.Custom(func(t *rapid.T) string {
	pieces := rapid.OneOf(rapid.StringN(1, 2, -1), rapid.SampledFrom([]string{
		`"`, `'`, `\`, "\n", "\r\n", "\\\n", " ", "\t", "#", "$", "${", "}", "$(id)", "`", "<<END", "\nRUN x", "--from=a", "\ufeff", "=", "*", "[", "/",
	}))
	return strings.ReplaceAll(strings.Join(rapid.SliceOfN(pieces, 0, 8).Draw(t, "pieces"), ""), "\x00", "")
})

func TestTextStaysText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		command := hostile.Draw(t, "command")
		text := hostile.Filter(func(text string) bool { return !variable.MatchString(text) }).Draw(t, "text")
		folder := "/a" + text + "!"
		_, stage := planned(t,
			step{Type: "ENV", Args: []string{"A", text, "B", "b"}},
			step{Type: "WORKDIR", Args: []string{folder}},
			step{Type: "COPY", Args: []string{"f", folder}, FilesHash: "f"},
			step{Type: "RUN", Args: []string{command}})
		last := stage.Steps[len(stage.Steps)-2:]
		copied, run := last[0].Copies[0], last[1].Run
		if env := map[string]string{"PATH": "/bin", "A": text, "B": "b"}; !maps.Equal(stage.Config.Env, env) {
			t.Fatalf("the variables are %q", stage.Config.Env)
		}
		if want := path.Clean(folder); run.Cwd != want || copied.Dest != want {
			t.Fatalf("the folder became %q and %q", run.Cwd, copied.Dest)
		}
		if !slices.Equal(run.Command, []string{"/bin/bash", "-l", "-c", command}) {
			t.Fatalf("the command became %q", run.Command)
		}
	})
}

func TestVariablesExpand(t *testing.T) {
	_, stage := planned(t, step{Type: "ENV", Args: []string{"PATH", "$HOME/bin:${PATH}:${NONE:-/x}:$NONE"}})
	if got := stage.Config.Env["PATH"]; got != "/home/user/bin:/bin:/x:" {
		t.Errorf("PATH is %q", got)
	}
}

func TestUsersWorkInTheirHomesUntilAWorkdirIsSet(t *testing.T) {
	run := func(args ...string) step { return step{Type: "RUN", Args: args} }
	r, stage := planned(t, run("a"), run("b", "root"), run("c"), step{Type: "USER", Args: []string{"app"}}, run("d"),
		step{Type: "WORKDIR", Args: []string{"/srv"}, Force: true}, step{Type: "USER", Args: []string{"root"}}, run("e", "app"))
	var got []string
	for _, s := range stage.Steps {
		if s.Run != nil && s.Run.Command[0] == "/bin/bash" {
			got = append(got, strings.Join([]string{string(r.outline.at(s.Line).Step), s.Run.User, s.Run.Cwd, s.Run.Command[3]}, " "))
		}
	}
	want := []string{"1 user /home/user a", "2 root /home/user cd ~ 2>/dev/null; b", "3 user /home/user c", "5 app /home/app d", "8 app /srv e"}
	if !slices.Equal(got, want) || stage.Config.User != "root" || r.outline.at(r.forcedFrom).Step != "6" {
		t.Errorf("got %q, as %s, forced from line %d", got, stage.Config.User, r.forcedFrom)
	}
}

func TestABadStepIsNamed(t *testing.T) {
	for _, bad := range []step{
		{Type: "EXPOSE", Args: []string{"80"}},
		{Type: "ENV", Args: []string{"A"}},
		{Type: "ENV", Args: []string{"A=1 B", "2"}},
		{Type: "USER", Args: []string{"a\nRUN x"}},
		{Type: "RUN", Args: []string{"x", "a b"}},
		{Type: "RUN", Args: []string{"\x00"}},
		{Type: "COPY", Args: []string{"f", "g", "a --from=b"}, FilesHash: "f"},
		{Type: "COPY", Args: []string{"f", "g", "", "7 --from=b"}, FilesHash: "f"},
		{Type: "COPY", Args: []string{"f", "g"}, FilesHash: "other"},
		{Type: "COPY", Args: []string{".", "g"}, FilesHash: "../up"},
		{Type: "COPY", Args: []string{"f", "g"}},
	} {
		r, err := translate(base{from: "base"}, []step{{Type: "RUN", Args: []string{"true"}}, bad}, uploads)
		if err == nil {
			err = archives(uploads).writeContext(io.Discard, r.placements)
		}
		if blamed, ok := errors.AsType[*stepError](err); !ok || blamed.step != "2" || engine.CodeOf(err) != engine.CodeInvalidRequest {
			t.Errorf("%+v gave %v", bad, err)
		}
	}
}

func TestCopiesAreRootedAtTheirSources(t *testing.T) {
	for _, c := range []struct{ source, dest, archive, want string }{
		{"a/b.txt", "c", "a/b.txt", "1/* /home/user/c 1/b.txt"},
		{"./a/", "/c", "a/ a/b a/b", "1/* /c 1/a 1/a/b"},
		{"a/**/*.go", "/c/", "a/x.go a/b/y.go", "1/* /c/ 1/a/x.go 1/a/b/y.go"},
		{"*.txt", ".", "a.txt", "1/* /home/user/ 1/context/a.txt"},
		{".", ".", "./ ./a", "1/* /home/user/ 1/context 1/context/a"},
		{`\[id\]/p`, "/c", "[id]/p", "1/* /c 1/p"},
		{"a/l", "/c/m", "a/l>gone", "1/ /c/ 1/m"},
		{"a/l", "/c/", "a/l>gone", "1/ /c/ 1/l"},
	} {
		r, stage := planned(t, step{Type: "COPY", Args: []string{c.source, c.dest}, FilesHash: c.archive})
		var context bytes.Buffer
		check(t, archives(uploads).writeContext(&context, r.placements))
		copied := stage.Steps[len(stage.Steps)-1].Copies[0]
		got := append(copied.Sources, copied.Dest)
		for entries := tar.NewReader(&context); ; {
			header, err := entries.Next()
			if errors.Is(err, io.EOF) {
				break
			}
			check(t, err)
			got = append(got, header.Name)
		}
		if strings.Join(got, " ") != c.want || copied.Owner != "user" {
			t.Errorf("%s to %s gave %q, owned by %s", c.source, c.dest, got, copied.Owner)
		}
	}
}

func TestAProfileKeepsThePathThatItIsGiven(t *testing.T) {
	for _, reset := range []string{"if true; then\n  PATH=\"/usr/bin:/bin\"\nfi\n", "export PATH=/usr/bin:/bin\n"} {
		profile := filepath.Join(t.TempDir(), "profile")
		check(t, os.WriteFile(profile, []byte(reset), 0o600))
		script := strings.ReplaceAll(pathScript, "/etc/profile", `"$0"`)
		out, err := exec.Command("sh", "-c", script+script+`PATH=/mine; . "$0"; echo $PATH; unset PATH; . "$0"; echo $PATH`, profile).CombinedOutput()
		if err != nil || string(out) != "/mine\n/usr/bin:/bin\n" {
			t.Errorf("%q gave %q: %v", reset, out, err)
		}
	}
}
