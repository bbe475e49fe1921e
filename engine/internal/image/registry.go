package image

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"example.com/space/engine"
	"example.com/space/engine/lib/registries"
)

const acceptedManifests = types.OCIImageIndex + "," + types.DockerManifestList + "," +
	types.OCIManifestSchema1 + "," + types.DockerManifestSchema2

// registry is the client for one repository. It logs in on first use.
type registry struct {
	repository name.Repository
	login      authn.Authenticator
	base       http.RoundTripper
	// mirrors are tried first. plainHTTP is set in one whose URL says so.
	mirrors   []*registry
	plainHTTP bool

	mu     sync.Mutex
	client *http.Client
}

func newRegistry(repository name.Repository, base http.RoundTripper, credentials []engine.RegistryCredential) *registry {
	r := &registry{repository: repository, login: authn.Anonymous, base: base}
	for _, c := range credentials {
		login := authn.AuthConfig{
			Username: c.Username, Password: c.Password, IdentityToken: c.IdentityToken,
			RegistryToken: c.RegistryToken,
		}
		if named, err := name.NewRegistry(c.Registry, name.StrictValidation); err == nil &&
			named.Name() == repository.RegistryStr() && login != (authn.AuthConfig{}) {
			r.login = authn.FromConfig(login)
		}
	}
	return r
}

func (r *registry) isLocal() bool {
	return registries.IsLoopback((&url.URL{Host: r.repository.RegistryStr()}).Hostname())
}

// get passes the body at a path of the repository to read. A retry calls read again, with the bytes after those that
// received counts. If that is nil, it starts over.
func (r *registry) get(ctx context.Context, path string, received *atomic.Int64, read func(body io.Reader) error) (err error) {
	received = cmp.Or(received, new(atomic.Int64))
	var mirrorErrs []string
	for _, source := range append(slices.Clip(r.mirrors), r) {
		if err = withRetries(ctx, received, func() error { return source.getOnce(ctx, path, received.Load(), read) }); err == nil {
			return nil
		}
		if err = source.explain(err, path); source != r {
			mirrorErrs = append(mirrorErrs, err.Error())
		}
	}
	if known, ok := errors.AsType[*engine.Error](err); ok && len(mirrorErrs) > 0 {
		return engine.Errorf(known.Code, "%s; and of its mirrors, %s", known.Message, strings.Join(mirrorErrs, "; "))
	}
	return err
}

func (r *registry) getOnce(ctx context.Context, path string, offset int64, read func(body io.Reader) error) error {
	client, err := r.connect(ctx)
	if err != nil {
		return err
	}
	// The client changes the scheme if the registry answered in plain HTTP.
	location := url.URL{Scheme: "https", Host: r.repository.RegistryStr(), Path: "/v2/" + r.repository.RepositoryStr() + "/" + path}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, location.String(), nil)
	if err != nil {
		return err
	}
	if strings.HasPrefix(path, "manifests/") {
		request.Header.Set("Accept", string(acceptedManifests))
	}
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	reply, err := client.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if err := transport.CheckError(reply, http.StatusOK, http.StatusPartialContent); err != nil {
		return err
	}
	if reply.StatusCode == http.StatusOK { // a registry need not serve ranges
		if _, err := io.CopyN(io.Discard, reply.Body, offset); err != nil {
			return err
		}
	}
	return read(reply.Body)
}

func (r *registry) connect(ctx context.Context) (*http.Client, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.client == nil {
		base := transport.NewUserAgent(r, "space/"+engine.Version())
		authorized, err := transport.NewWithContext(ctx, r.repository.Registry, r.login, base,
			[]string{r.repository.Scope(transport.PullScope)})
		if err != nil {
			return nil, err
		}
		r.client = &http.Client{Transport: authorized}
	}
	return r.client, nil
}

// RoundTrip is the transport below authentication, so it also sees token requests and redirects.
func (r *registry) RoundTrip(request *http.Request) (*http.Response, error) {
	host := r.repository.RegistryStr()
	if !r.isLocal() {
		if registries.IsLoopback(request.URL.Hostname()) {
			return nil, engine.Errorf(engine.CodeForbidden,
				"%s redirected the request to this machine's loopback, which is not allowed: tell the registry's owner", host)
		}
		if request.URL.Scheme != "https" && (request.URL.Host == host && !r.plainHTTP || request.Header.Get("Authorization") != "") {
			return nil, registries.ErrPlainHTTP
		}
	}
	reply, err := r.base.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if busy := asBusy(reply); busy != nil {
		reply.Body.Close()
		return nil, busy
	}
	return reply, nil
}

func (r *registry) explain(err error, path string) error {
	host := r.repository.RegistryStr()
	if host == name.DefaultRegistry {
		host = "docker.io"
	}
	if refusal, ok := errors.AsType[*transport.Error](err); ok {
		return r.explainRefusal(refusal, host, path)
	}
	if busy, ok := errors.AsType[*busyError](err); ok {
		when := "later"
		if busy.wait > 0 {
			when = "in " + busy.wait.Round(time.Second).String()
		}
		if busy.status != http.StatusTooManyRequests {
			return engine.Errorf(engine.CodeServiceUnavailable, "%s keeps answering %v: try again %s", host, busy, when)
		}
		if r.login == authn.Anonymous {
			when += fmt.Sprintf(", or run `docker login %s` for a higher limit", host)
		}
		return engine.Errorf(engine.CodeRateLimited, "%s limits the rate of pulls (%v): try again %s", host, busy, when)
	}
	if known, ok := errors.AsType[*engine.Error](err); ok {
		return known
	}
	if _, ofTheDisk := errors.AsType[*fs.PathError](err); ofTheDisk || errors.Is(err, errMismatch) {
		return err
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return engine.Errorf(engine.CodeFailedPrecondition,
			"cannot trust %s (%.300q): if it has a CA of its own, add that to this host's, and run `space up` again", host, untrusted.Err)
	}
	if failed, ok := err.(*url.Error); ok { //nolint:errorlint // only an outermost one, whose URL may be signed
		err = failed.Err
	}
	return engine.Errorf(engine.CodeServiceUnavailable,
		"cannot reach %s (%.400q): check its name, the network and any proxy, and try again", host, err)
}

func (r *registry) explainRefusal(refusal *transport.Error, host, path string) error {
	answer := fmt.Sprintf("%d %s", refusal.StatusCode, http.StatusText(refusal.StatusCode))
	if len(refusal.Errors) > 0 && refusal.Errors[0].Message != "" {
		answer += fmt.Sprintf(": %.200q", refusal.Errors[0].Message)
	}
	switch denied := refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden; {
	case denied && r.login == authn.Anonymous:
		return engine.Errorf(engine.CodeForbidden,
			"%s wants a login, or has no such image (%s): check the name, or run `docker login %[1]s`", host, answer)
	case denied:
		return engine.Errorf(engine.CodeForbidden,
			"%s refused your login, or has no such image (%s): check the name, or run `docker login %[1]s` again", host, answer)
	case refusal.StatusCode == http.StatusNotFound && strings.HasPrefix(path, "blobs/"):
		return engine.Errorf(engine.CodeNotFound,
			"%s is missing a part of the image (%s): pull its tag again, or push it again", host, answer)
	case refusal.StatusCode == http.StatusNotFound:
		return engine.Errorf(engine.CodeNotFound, "%s has no such image (%s): check the name and the tag", host, answer)
	default:
		return engine.Errorf(engine.CodeFailedPrecondition, "%s answered %s: check that it is a container registry", host, answer)
	}
}
