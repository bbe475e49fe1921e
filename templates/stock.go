package templates

import (
	"embed"
	"io/fs"
	"path"
)

//go:embed */Dockerfile
var stock embed.FS

// Stock returns the Dockerfile of a template that is built on first use. It needs no context.
func Stock(name string) (dockerfile string, ok bool) {
	text, err := stock.ReadFile(name + "/Dockerfile")
	return string(text), err == nil
}

// StockNames lists the names that Stock knows, sorted.
func StockNames() []string {
	names, _ := fs.Glob(stock, "*/Dockerfile") // only a malformed pattern fails
	for i, name := range names {
		names[i] = path.Dir(name)
	}
	return names
}
