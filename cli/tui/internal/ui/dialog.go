package ui

// Dialog lies over a screen and takes all its keys. Escape closes it. It may also be Typing.
type Dialog interface {
	Bindings(env *Env) []Binding
	// View returns a Box of at most the size.
	View(width, height int) []string
}

const dialogWidth = 68

func dialogBox(title, note string, lines []string, width, height int) []string {
	if len(lines)+4 <= height {
		lines = append(append([]string{""}, lines...), "")
	}
	return Box(Safe(title), note, lines, width, min(len(lines)+2, height))
}

// Confirm asks before something that cannot be undone. Its texts are made safe.
type Confirm struct {
	// Title is the question, and Text names what goes.
	Title, Text string
	// Warning comes before Text. Awaiting says what is still being found out, and until it is empty there is no yes.
	Warning, Awaiting string
	// Verb is the hint for y.
	Verb string
	Yes  func()
}

// Bindings excludes Enter, so that the user cannot confirm out of habit.
func (c *Confirm) Bindings(env *Env) []Binding {
	no := Bind("n N q", "", "", env.Close)
	if c.Awaiting != "" {
		return []Binding{no}
	}
	return []Binding{Bind("y Y", c.Verb, "", func() { env.Close(); c.Yes() }), no}
}

// View implements Dialog.
func (c *Confirm) View(width, height int) []string {
	width = min(width, dialogWidth)
	var lines []string
	if c.Warning != "" {
		lines = append(Warn.Wrap(c.Warning, width-4), "")
	}
	yes := Accent.Render("y") + " " + c.Verb
	if c.Awaiting != "" {
		yes = Safe(c.Awaiting)
	}
	lines = append(append(lines, Wrap(c.Text, width-4)...), "", yes+"   "+Accent.Render("n")+" cancel")
	return dialogBox(c.Title, "", lines, width, height)
}

// Choice is one row of a picker. Its texts are made safe.
type Choice struct {
	Label, Detail string
	Pick          func()
}

type picker struct {
	title string
	count int
	Table[Choice]
}

// NewPicker offers choices.
func NewPicker(title string, choices []Choice) Dialog {
	p := &picker{title: title, count: len(choices), Table: Table[Choice]{
		Key: func(c Choice) string { return c.Label + "\x00" + c.Detail },
		Columns: []Column[Choice]{
			{Width: 16, Grow: 1, Text: func(c Choice) string { return c.Label }},
			{Width: 16, Grow: 1, Text: func(c Choice) string { return c.Detail }, Style: func(Choice) Style { return Faint }},
		},
	}}
	p.SetRows(choices)
	return p
}

func (p *picker) Bindings(env *Env) []Binding {
	return p.Table.Bindings(Bind("enter", "choose", "", func() {
		if choice, found := p.Selected(); found {
			env.Close()
			choice.Pick()
		}
	}), Bind("q", "", "", env.Close))
}

func (p *picker) View(width, height int) []string {
	width = min(width, dialogWidth)
	rows := max(min(p.count, height-4), 1)
	lines := []string{"Nothing matches."}
	if len(p.Rows()) > 0 {
		lines = p.Table.View(width-4, rows+1)[1:]
	}
	return dialogBox(p.title, p.Note(), Block(lines, width-4, rows), width, height)
}
