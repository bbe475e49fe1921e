package engine

// Programs that the agent supplies in every image. Name one as the first word of a command.
const (
	// ProgramSFTP serves SFTP on its stdin and stdout, from the user's home.
	ProgramSFTP = "space-guest:sftp"
	// ProgramLogin runs the user's shell in the user's home: as a login shell, or to run its argument if it has one.
	// After LoginQuoted the argument is a Go string literal, which can hold bytes that JSON cannot.
	ProgramLogin = "space-guest:login"
)

// LoginQuoted is the one flag of ProgramLogin.
const LoginQuoted = "--quoted"

// TerminalModesVariable holds modes for ProgramLogin to give its terminal: the encoding of RFC 4254, section 8, in hex.
const TerminalModesVariable = "SPACE_TERMINAL_MODES"
