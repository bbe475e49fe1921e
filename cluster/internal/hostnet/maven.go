package hostnet

import (
	"archive/zip"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/net/html/charset"

	"example.com/space/engine"
)

// mavenFile is what matters of Maven's settings, and of the project that all others inherit from.
type mavenFile struct {
	Mirrors []struct {
		Of  string `xml:"mirrorOf"`
		URL string `xml:"url"`
	} `xml:"mirrors>mirror"`
	Repositories []string `xml:"repositories>repository>url"`
}

// askMaven reads Maven's files, since it prints its settings only through a plugin that it would have to download.
func (s *Discovery) askMaven(context.Context) ([]engine.Mirror, error) {
	program, err := exec.LookPath("mvn")
	if err == nil {
		program, err = filepath.EvalSymlinks(program)
	}
	if err != nil {
		return nil, err
	}
	installed := filepath.Dir(filepath.Dir(program))
	for _, dir := range []string{filepath.Join(s.user.Dir, ".m2"), filepath.Join(installed, "conf")} {
		settings, err := readMavenFile(os.DirFS(dir), "settings.xml")
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, mirror := range settings.Mirrors {
			if mirrorsCentral(mirror.Of) {
				return mirrorsAt(engine.MirrorMaven, mirror.URL), nil
			}
		}
	}
	jars, _ := filepath.Glob(filepath.Join(installed, "lib/maven-model-builder*.jar"))
	if len(jars) == 0 {
		return nil, nil
	}
	jar, err := zip.OpenReader(jars[0])
	if err != nil {
		return nil, err
	}
	defer jar.Close()
	defaults, err := readMavenFile(jar, "org/apache/maven/model/pom-4.0.0.xml")
	return mirrorsAt(engine.MirrorFiles, defaults.Repositories...), err
}

func mirrorsCentral(mirrorOf string) bool {
	ids := strings.FieldsFunc(mirrorOf, func(r rune) bool { return r == ',' || r <= ' ' })
	return !slices.Contains(ids, "!central") && slices.ContainsFunc(ids, func(id string) bool { return id == "central" || id == "*" || id == "external:*" })
}

func readMavenFile(files fs.FS, name string) (parsed mavenFile, err error) {
	file, err := files.Open(name)
	if err != nil {
		return parsed, err
	}
	defer file.Close()
	decoder := xml.NewDecoder(file)
	decoder.CharsetReader = charset.NewReaderLabel
	if err := decoder.Decode(&parsed); err != nil {
		return parsed, fmt.Errorf("%s: %w", name, err)
	}
	return parsed, nil
}
