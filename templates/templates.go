// Package templates embeds the recipes of the stock templates.
package templates

import (
	_ "embed"
	"reflect"
	"strings"

	"example.com/space/engine"
)

var (
	//go:embed base/packages
	basePackages string
	//go:embed base/setup.sh
	baseSetup string
)

// Recipe describes a template that is bootstrapped from Debian's packages.
type Recipe struct {
	Packages []string
	Setup    string // a shell script, run as root once the packages are installed
	Env      map[string]string
	User     string
	Workdir  string
}

// Base returns the recipe of the default template.
func Base() Recipe {
	return Recipe{
		Packages: strings.Fields(basePackages),
		Setup:    baseSetup,
		Env: map[string]string{
			"LANG": "C.UTF-8",
			// What pip installs for the user is on the path, but cannot shadow the system's programs for root.
			"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/home/user/.local/bin",
		},
		User:    "user",
		Workdir: "/home/user",
	}
}

// IsBase reports whether a release was bootstrapped from some version of Base, and so is not a user's own build.
func IsBase(manifest engine.Manifest) bool {
	recipe := Base()
	stock := engine.ImageConfig{Env: recipe.Env, User: recipe.User, Workdir: recipe.Workdir}
	return len(manifest.Parents) == 0 && manifest.Snapshot == "" && reflect.DeepEqual(manifest.Config, stock)
}
