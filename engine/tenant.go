package engine

import (
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

type (
	// OrgName names an organization. An organization cannot see another's resources.
	OrgName string
	// UserName names a user within an organization.
	UserName string
	// TokenID starts with "tok_". It is not secret.
	TokenID string
)

// The administrator's token acts as this user of this organization.
const (
	DefaultOrg  OrgName  = "default"
	DefaultUser UserName = "default"
)

// PublicUser stands for whoever has reached a sandbox's public port without a token. No user can have this name.
const PublicUser UserName = "(public)"

// TokenIDPrefix starts every TokenID.
const TokenIDPrefix = "tok_"

// NewTokenID returns a fresh id.
func NewTokenID() TokenID { return newID[TokenID](TokenIDPrefix) }

// ParseTokenID checks the form of an id and returns it in lower case. Its error does not quote text, which may be the token itself.
func ParseTokenID(text string) (TokenID, error) {
	id, err := parseID[TokenID]("token", TokenIDPrefix, text)
	if err != nil {
		return "", Errorf(CodeInvalidRequest,
			"that is not a token's id: expected %s and a UUID, as `space token ls` shows it", TokenIDPrefix)
	}
	return id, nil
}

var (
	orgName  = pattern{regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*$`), 1, 63}
	userName = pattern{regexp.MustCompile(`^[a-z0-9][a-z0-9._+@-]*$`), 1, 128}
)

// ParseOrgName checks the form of a name.
func ParseOrgName(text string) (OrgName, error) {
	if !orgName.MatchString(text) {
		return "", Errorf(CodeInvalidRequest,
			"%.80q cannot name an organization: use up to 63 lower-case letters, digits and . _ -, starting with a letter or digit", text)
	}
	return OrgName(text), nil
}

// ParseUserName checks the form of a name.
func ParseUserName(text string) (UserName, error) {
	if !userName.MatchString(text) {
		return "", Errorf(CodeInvalidRequest,
			"%.80q cannot name a user: use up to 128 lower-case letters, digits and . _ - + @, starting with a letter or digit", text)
	}
	return UserName(text), nil
}

// Token describes a user's bearer token.
type Token struct {
	ID        TokenID    `json:"id"`
	Org       OrgName    `json:"org"`
	User      UserName   `json:"user"`
	Name      string     `json:"name"`
	CreatedAt time.Time  `json:"created_at"`
	ExpiresAt *time.Time `json:"expires_at"`
}

// IssuedToken is a new token with its secret, which cannot be read again.
type IssuedToken struct {
	Token
	Secret string `json:"token"`
}

// CreateToken asks for a token. An organization or a user that does not exist is created with it.
type CreateToken struct {
	Org       OrgName   `json:"org,omitempty" minLength:"1" doc:"The default is the caller's organization."`
	User      UserName  `json:"user,omitempty" minLength:"1" doc:"The default is the caller."`
	Name      string    `json:"name,omitempty" doc:"What the token is for."`
	ExpiresIn *Duration `json:"expires_in,omitempty" doc:"The token's lifetime, such as 30d. It never outlives the token that created it."`
}

// Validate checks what can be checked without an engine.
func (c CreateToken) Validate() error {
	const maxNameLength = 100
	if _, err := ParseOrgName(string(c.Org)); err != nil && c.Org != "" {
		return err
	}
	if _, err := ParseUserName(string(c.User)); err != nil && c.User != "" {
		return err
	}
	if utf8.RuneCountInString(c.Name) > maxNameLength || strings.ContainsFunc(c.Name, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return Errorf(CodeInvalidRequest, "%.80q cannot name a token: use up to %d printable characters", c.Name, maxNameLength)
	}
	if c.ExpiresIn != nil && *c.ExpiresIn <= 0 {
		return Errorf(CodeInvalidRequest, "a token that expires at once is of no use: give a time like 30d, or none for a token that lasts")
	}
	return nil
}

// Org is an organization, with its usage and its quota.
type Org struct {
	Name  OrgName `json:"name"`
	Users int     `json:"users"`
	Usage Usage   `json:"usage"`
	Quota Quota   `json:"quota"`
}

// Usage adds up the sandboxes that are not deleted, whatever their state.
type Usage struct {
	Sandboxes int `json:"sandboxes"`
	VCPU      int `json:"vcpu"`
	MemoryMiB int `json:"memory_mib"`
}

// Quota limits an organization's Usage. A nil field means no limit, or in a change, that the current limit stays.
type Quota struct {
	MaxSandboxes *int `json:"max_sandboxes,omitempty" minimum:"-1"`
	MaxVCPU      *int `json:"max_vcpu,omitempty" minimum:"-1"`
	MaxMemoryMiB *int `json:"max_memory_mib,omitempty" minimum:"-1"`
	// MaxRequestRate is DefaultRequestRate where it is not set.
	MaxRequestRate *int `json:"max_request_rate,omitempty" minimum:"-1" doc:"Requests a second, for each token. Without it, 1,000."`
}

// DefaultRequestRate is how many requests a second a token may make, unless its organization has another limit.
const DefaultRequestRate = 1000

// User is a member of an organization.
type User struct {
	Name      UserName `json:"name"`
	Tokens    int      `json:"tokens"`
	Sandboxes int      `json:"sandboxes" doc:"Those that the user created."`
}

// Unlimited, in a change of a Quota, removes a limit.
const Unlimited = -1
