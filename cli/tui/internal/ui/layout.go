package ui

import (
	"math"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// Block cuts and pads lines to exactly a size.
func Block(lines []string, width, height int) []string {
	block := make([]string, max(height, 0))
	for i := range block {
		if i < len(lines) {
			block[i] = Fit(lines[i], width)
		} else {
			block[i] = spaces(width)
		}
	}
	return block
}

// Box frames lines in exactly a size, which leaves them width-4 by height-2. The title and the note, at the top right, may be styled.
func Box(title, note string, lines []string, width, height int) []string {
	if width < 8 || height < 2 {
		return Block(nil, width, height)
	}
	if note != "" {
		note = " " + Cut(note, width/2) + " "
	}
	if title != "" {
		title = " " + Bold.Render(Cut(title, width-6-Width(note))) + " "
	}
	rule := strings.Repeat("─", max(width-4-Width(title)-Width(note), 0))
	box := append(make([]string, 0, height), Faint.Render("╭─")+title+Faint.Render(rule)+note+Faint.Render("─╮"))
	side := Faint.Render("│")
	for _, line := range Block(lines, width-4, height-2) {
		box = append(box, side+" "+line+" "+side)
	}
	return append(box, Faint.Render("╰"+strings.Repeat("─", width-2)+"╯"))
}

// Beside joins two blocks of one height.
func Beside(left, right []string) []string {
	joined := make([]string, min(len(left), len(right)))
	for i := range joined {
		joined[i] = left[i] + right[i]
	}
	return joined
}

// Message centres a heading and its advice, for a place that is empty or loading. Both are made safe.
func Message(heading, advice string, width, height int) []string {
	return message(Bold, heading, advice, width, height)
}

// Failure is Message for a place whose content could not be had.
func Failure(heading string, err error, width, height int) []string {
	return message(Bad, heading, err.Error(), width, height)
}

func message(style Style, heading, advice string, width, height int) []string {
	lines := []string{style.Render(Safe(heading))}
	if advice != "" {
		lines = append(append(lines, ""), Wrap(advice, min(width, 72))...)
	}
	for i, line := range lines {
		lines[i] = spaces((width-Width(line))/2) + line
	}
	return append(make([]string, max(height-len(lines), 0)/2), lines...)
}

// overlay centres a box on a block, which fades.
func overlay(block, box []string, width int) []string {
	top, boxWidth := max(len(block)-len(box), 0)/2, Width(box[0])
	left := (width - boxWidth) / 2
	for i, line := range block {
		line = ansi.Strip(line)
		if i < top || i >= top+len(box) {
			block[i] = Faint.Render(line)
			continue
		}
		before, after := ansi.Truncate(line, left-1, ""), ansi.TruncateLeft(line, left+boxWidth+1, "")
		block[i] = Faint.Render(Fit(before, left)) + box[i-top] + Faint.Render(FitRight(after, width-left-boxWidth))
	}
	return block
}

// Sparkline draws the last values in a size, newest at the right. ceiling fills the height.
func Sparkline(values []float64, ceiling float64, width, height int) []string {
	bars := []rune(" ▁▂▃▄▅▆▇█")
	values = values[max(len(values)-max(width, 0), 0):]
	lines := make([]string, height)
	for row := range lines {
		line := []rune(spaces(width - len(values)))
		for _, value := range values {
			eighths := 1 // Zero is still a sample.
			if ceiling > 0 {
				eighths = max(int(math.Round(value/ceiling*float64(8*height))), 1)
			}
			line = append(line, bars[min(max(eighths-8*(height-1-row), 0), 8)])
		}
		lines[row] = string(line)
	}
	return lines
}

// MessageBox is a Box that holds only a Message.
func MessageBox(title, heading, advice string, width, height int) []string {
	return Box(title, "", Message(heading, advice, width-4, height-2), width, height)
}
