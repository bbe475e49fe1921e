package console

import "os"

// Palette colours text for one stream. The zero Palette leaves text as it is.
type Palette struct{ enabled bool }

// OutPalette returns the colours for Out.
func (c *Console) OutPalette() Palette { return paletteFor(c.OutIsTerminal()) }

// ErrPalette returns the colours for Err.
func (c *Console) ErrPalette() Palette { return paletteFor(c.ErrIsTerminal()) }

func paletteFor(terminal bool) Palette {
	return Palette{enabled: terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// Bold marks a heading, or a command to type.
func (p Palette) Bold(text string) string { return p.paint("1", text) }

// Dim marks a detail.
func (p Palette) Dim(text string) string { return p.paint("2", text) }

// Red marks a failure.
func (p Palette) Red(text string) string { return p.paint("31", text) }

// Green marks a success.
func (p Palette) Green(text string) string { return p.paint("32", text) }

// Yellow marks a warning.
func (p Palette) Yellow(text string) string { return p.paint("33", text) }

func (p Palette) paint(code, text string) string {
	if !p.enabled {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}
