package engine

import (
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// The limits on secrets.
const (
	MaxSecretBytes       = 16 << 10
	MaxSecretHosts       = 64
	MaxSecretsPerSandbox = 64
)

// Secret describes a credential that the gateway adds to requests. Its value is never returned.
type Secret struct {
	Name      string        `json:"name"`
	Scope     SecretScope   `json:"scope"`
	User      UserName      `json:"user,omitempty" doc:"The owner of a user-scoped secret."`
	Hosts     []Destination `json:"hosts"`
	Header    string        `json:"header" doc:"Empty if the secret goes only in other places."`
	Format    string        `json:"format"`
	In        SecretPlaces  `json:"in,omitzero"`
	Rate      SecretRate    `json:"rate,omitempty"`
	CreatedAt time.Time     `json:"created_at"`
	UpdatedAt time.Time     `json:"updated_at"`
	// WithheldFrom is set only in the reply to a SetSecret.
	WithheldFrom []SandboxID `json:"withheld_from,omitempty" doc:"The caller's sandboxes that do not get this user-scoped secret, since other users had access to them."`
}

// SetSecret stores a secret. If its scope already has one of that name, the fields that are left out keep their values.
type SetSecret struct {
	Value  string        `json:"value" writeOnly:"true"`
	Scope  SecretScope   `json:"scope,omitempty" minLength:"1" doc:"org (the default), user, or sandbox:<id>."`
	Hosts  []Destination `json:"hosts,omitempty" doc:"Names, wildcards or addresses, with optional ports. A new secret needs at least one, unless its name is a well-known provider's."`
	Header string        `json:"header,omitempty" doc:"The header that carries the secret (default Authorization, if no other place is given)."`
	In     SecretPlaces  `json:"in,omitzero" doc:"The other places for the secret. Giving header or in replaces both."`
	Format string        `json:"format,omitempty" doc:"The header's text, with {} for the value. The default is 'Bearer {}' for Authorization, and otherwise '{}'."`
	Rate   SecretRate    `json:"rate,omitempty" doc:"The rate limit for all sandboxes together, such as 60/m, or none."`
}

// SecretPlaces says where in a request a secret may go, other than in a header.
type SecretPlaces struct {
	Query    string `json:"query,omitempty" doc:"The query parameter in which the placeholder is replaced."`
	Form     string `json:"form,omitempty" doc:"The field of a URL-encoded form in which the placeholder is replaced."`
	Path     bool   `json:"path,omitempty" doc:"The placeholder is replaced in the URL's path."`
	AWSSigV4 bool   `json:"aws_sigv4,omitempty" doc:"A request that was signed with the placeholder as its AWS secret key is signed again with the value."`
	Rule     bool   `json:"rule,omitempty" doc:"It is one of E2B's network rules: it always replaces the header, may refer to E2B's secrets, and gives the sandbox no variable and no access."`
}

// SecretAuditRecord is one use of a secret, or one refusal. Host, Method and Path come from the guest: escape them before showing them.
type SecretAuditRecord struct {
	ID      SecretAuditID `json:"id"`
	Time    time.Time     `json:"time"`
	Name    string        `json:"name"`
	Scope   SecretScope   `json:"scope,omitempty" doc:"Absent if the sandbox had no secret of this name."`
	Sandbox SandboxID     `json:"sandbox_id,omitempty"`
	Build   BuildID       `json:"build_id,omitempty" doc:"In place of sandbox_id, for a build's request."`
	User    UserName      `json:"user" doc:"Who created the sandbox or build."`
	// OtherUsers may include PublicUser.
	OtherUsers []UserName `json:"other_users,omitempty" doc:"The other users who had had access to the sandbox, and so may have caused the request."`
	Host       string     `json:"host"`
	Port       uint16     `json:"port"`
	Method     string     `json:"method"`
	Path       string     `json:"path"`
	Refusal    string     `json:"refusal,omitempty" doc:"Why the secret was withheld. Absent if it was used."`
}

// SecretAuditID starts with "use_".
type SecretAuditID string

const secretAuditIDPrefix = "use_"

// NewSecretAuditID returns a fresh id.
func NewSecretAuditID() SecretAuditID { return newID[SecretAuditID](secretAuditIDPrefix) }

// ParseSecretAuditID checks the form of an id and returns it in lower case.
func ParseSecretAuditID(text string) (SecretAuditID, error) {
	return parseID[SecretAuditID]("record", secretAuditIDPrefix, text)
}

// SecretScope says which sandboxes may have a secret. If several secrets have one name, a sandbox gets
// the one with the narrowest scope.
type SecretScope string

// The scopes that are wider than a sandbox.
const (
	ScopeOrg SecretScope = "org"
	// ScopeUser is the sandboxes that the secret's owner has created, and to which no other user has had access.
	ScopeUser SecretScope = "user"
)

const sandboxScopePrefix = "sandbox:"

// SandboxScope is the scope of one sandbox.
func SandboxScope(id SandboxID) SecretScope { return SecretScope(sandboxScopePrefix + id) }

// Sandbox returns what follows "sandbox:", if that is how the scope starts.
func (s SecretScope) Sandbox() (SandboxID, bool) {
	id, found := strings.CutPrefix(string(s), sandboxScopePrefix)
	return SandboxID(id), found
}

// ParseSecretScope reads org, user or sandbox:ID. Empty text means org.
func ParseSecretScope(text string) (SecretScope, error) {
	scope := SecretScope(text)
	if named, isSandbox := scope.Sandbox(); isSandbox {
		id, err := ParseSandboxID(string(named))
		return SandboxScope(id), err
	}
	switch scope {
	case "", ScopeOrg:
		return ScopeOrg, nil
	case ScopeUser:
		return scope, nil
	}
	return "", Errorf(CodeInvalidRequest, "scope %.40q is unknown: use org, user or sandbox:SANDBOX", text)
}

// SecretRate is a count of uses in a second, a minute, an hour or a day: 5/s, 60/m, 100/h, 1000/d.
type SecretRate string

// NoRateLimit removes a secret's rate limit.
const NoRateLimit SecretRate = "none"

// Limit returns the number of uses allowed in each period. The count is zero if there is no limit.
func (r SecretRate) Limit() (count int, per time.Duration, err error) {
	if r == "" || r == NoRateLimit {
		return 0, 0, nil
	}
	number, unit, _ := strings.Cut(string(r), "/")
	per = map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour}[unit]
	parsed, err := strconv.ParseUint(number, 10, 30)
	if err != nil || parsed == 0 || per == 0 || len(r) > 16 {
		return 0, 0, Errorf(CodeInvalidRequest, "%.40q is not a rate: write it like 5/s, 60/m, 100/h or 1000/d, or %s", r, NoRateLimit)
	}
	return int(parsed), per, nil
}

var (
	secretName = pattern{regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`), 1, 128}
	fieldName  = pattern{regexp.MustCompile(`^[][A-Za-z0-9_.~$:-]+$`), 1, 128}
	headerName = pattern{regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$"), 1, 128}
)

// ValidateSecretName accepts the name of an environment variable. Its error does not quote the text, which may be NAME=VALUE.
func ValidateSecretName(name string) error {
	if !secretName.MatchString(name) {
		return Errorf(CodeInvalidRequest, "a secret is named like an environment variable, such as API_KEY: use up to 128 letters, "+
			"digits and '_', not starting with a digit, and give `space secret set` the value on stdin")
	}
	return nil
}

// Validate reports the first invalid value. The engine checks the hosts.
func (s SetSecret) Validate() error {
	const maxFormatBytes = 1024
	switch {
	case strings.TrimSpace(s.Value) == "":
		return Errorf(CodeInvalidRequest, "the secret's value is empty: give it to `space secret set` on stdin")
	case len(s.Value) > MaxSecretBytes:
		return Errorf(CodeInvalidRequest, "the secret's value is over %d bytes, which is too long for a header", MaxSecretBytes)
	case !fitsHeader(s.Value):
		return Errorf(CodeInvalidRequest, "the secret's value has a line break, a control character or bytes that are not UTF-8, "+
			"so it cannot go into a header: give one line of text")
	case len(s.Hosts) > MaxSecretHosts:
		return Errorf(CodeInvalidRequest, "%d hosts are too many for a secret: the limit is %d", len(s.Hosts), MaxSecretHosts)
	case s.Header != "" && !headerName.MatchString(s.Header):
		return Errorf(CodeInvalidRequest,
			"the secret's header is not a header's name: write it like X-Api-Key, and put the rest in its format")
	case s.In.Query != "" && !fieldName.MatchString(s.In.Query), s.In.Form != "" && !fieldName.MatchString(s.In.Form):
		return Errorf(CodeInvalidRequest, "give only the name of the secret's query parameter or form field, such as api_key")
	case s.Format != "" && s.Header == "" && s.In != SecretPlaces{}:
		return Errorf(CodeInvalidRequest, "a format applies only to a header: name the header too, or leave the format out")
	case s.In.Rule && (s.Header == "" || s.In != SecretPlaces{Rule: true}):
		return Errorf(CodeInvalidRequest, "a rule needs a header, and goes nowhere else")
	case steersRequest(s.Header):
		return Errorf(CodeInvalidRequest,
			"%s cannot carry a secret, since it steers or frames the request: use a header such as Authorization", s.Header)
	case s.Format != "" && (!strings.Contains(s.Format, "{}") || !fitsHeader(s.Format) || len(s.Format) > maxFormatBytes):
		return Errorf(CodeInvalidRequest,
			"the secret's format must be one line of at most %d bytes with {} for the value, such as 'Bearer {}'", maxFormatBytes)
	}
	if _, _, err := s.Rate.Limit(); err != nil {
		return err
	}
	_, err := ParseSecretScope(string(s.Scope))
	return err
}

func fitsHeader(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

func steersRequest(header string) bool {
	switch strings.ToLower(header) {
	case "host", "connection", "proxy-connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "te", "trailer",
		"transfer-encoding", "upgrade", "http2-settings", "content-length", "content-encoding", "accept-encoding", "expect":
		return true
	}
	return false
}
