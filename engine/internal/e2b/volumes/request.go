package volumes

import (
	"errors"
	"math"
	"net/http"
	"path"
	"strconv"
	"strings"
	"unicode/utf8"

	"example.com/space/engine"
	"example.com/space/engine/internal/e2b/edge"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/httpserve"
)

// contentCall is a request about one path of a volume.
type contentCall struct {
	*edge.Call
	mounted
	options
}

// options are what a request says besides a file's content.
type options struct {
	// path is clean, and starts at the volume's root.
	path   string
	change guestapi.FileChange
	force  bool
	depth  int
}

// content is a route that takes a volume's token, a path, and those further parameters.
func (s server) content(pattern string, handle func(contentCall) error, parameters ...string) edge.Route {
	parameters = append(parameters, "path")
	return s.Unkeyed(pattern, func(w http.ResponseWriter, r *http.Request) error {
		subject, caller, err := s.Redeem(r.Context(), edge.ForVolume, httpserve.BearerToken(r))
		if err != nil {
			return err
		}
		if id, _ := edge.Lengthen[engine.VolumeID](engine.VolumeIDPrefix, r.PathValue("volume")); edge.Shorten(id) != subject {
			return engine.Errorf(engine.CodeUnauthorized, "the token is another volume's")
		}
		c := contentCall{Call: edge.NewCall(w, r, caller)}
		if c.options, err = readOptions(r, parameters); err != nil {
			return err
		}
		if c.mounted, err = s.mount(c.Call); err != nil {
			return err
		}
		switch err := handle(c); {
		case isGone(err):
			return engine.Errorf(engine.CodeServiceUnavailable,
				"the sandbox that has the volume was paused or killed during this call: try again")
		case guestapi.IsDiskFull(err):
			return edge.Errorf(http.StatusInsufficientStorage,
				"the volume is full: remove some files, or make a larger one with `space volume create --size`")
		default:
			return err
		}
	})
}

func readOptions(r *http.Request, parameters []string) (options, error) {
	query, err := edge.Query(r, parameters...)
	if err != nil {
		return options{}, err
	}
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return options{}, edge.Unsupported("the encoding %.40q on a volume's files", encoding)
	}
	given := query.Get("path")
	if given == "" || !utf8.ValidString(given) || strings.ContainsRune(given, 0) {
		return options{}, invalid("%.80q is not a path: give one within the volume, such as /notes.txt", given)
	}
	o := options{path: path.Clean("/" + given), depth: 1}
	var depth *uint32
	for name, into := range map[string]**uint32{"uid": &o.change.UID, "gid": &o.change.GID, "mode": &o.change.Mode, "depth": &depth} {
		if text := query.Get(name); text != "" {
			number, err := strconv.ParseUint(text, 10, 32)
			if err != nil {
				return options{}, invalid("%s=%.40q is invalid: give a whole number, in decimal", name, text)
			}
			*into = new(uint32(number))
		}
	}
	if depth != nil {
		o.depth = max(1, int(*depth))
	}
	if text := query.Get("force"); text != "" {
		if o.force, err = strconv.ParseBool(text); err != nil {
			return options{}, invalid("force=%.40q is invalid: give true or false", text)
		}
	}
	if r.Method == http.MethodPatch {
		if o.change, err = edge.Body[guestapi.FileChange](r); err != nil {
			return options{}, err
		}
	}
	return o, errors.Join(checkID(o.change.UID), checkID(o.change.GID), checkMode(o.change.Mode))
}

func checkID(id *uint32) error {
	if id != nil && *id == math.MaxUint32 {
		return invalid("%d is not a uid or gid: give a lower number", *id)
	}
	return nil
}

func checkMode(mode *uint32) error {
	if mode != nil && *mode > 0o7777 {
		return invalid("%#o is not a file mode: give one like 0o644", *mode)
	}
	return nil
}

func invalid(format string, args ...any) error {
	return engine.Errorf(engine.CodeInvalidRequest, format, args...)
}
