// Package deploy renders the engine's manifests, applies them to a Kubernetes cluster, and waits for the rollout.
// It uses client-go's dynamic client, because a typed clientset would slow the start of every command.
package deploy

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"example.com/space/engine"
	"example.com/space/engine/lib/pki"
)

// Overlay names a folder of manifests/overlays.
type Overlay string

// The overlays.
const (
	OverlayKind    Overlay = "kind"
	OverlayGeneric Overlay = "generic"
	OverlayEKS     Overlay = "eks"
)

// Values that are fixed in the manifests. The ports, and all folders except WorkerDir, apply only to the kind overlay.
const (
	DefaultNamespace = "space"

	EngineUID   = 10001
	PostgresUID = 10002

	APINodePort       = 30410
	DataPlaneNodePort = 30411
	E2BNodePort       = 30415

	WorkerDir   = "/var/lib/space/worker"   // each node's own
	BlobsDir    = "/var/lib/space/blobs"    // shared by all nodes, and EngineUID's
	PostgresDir = "/var/lib/space/postgres" // on the control-plane node, and PostgresUID's
)

// Settings is all that varies between deployments.
type Settings struct {
	Overlay   Overlay `json:"overlay"`
	Namespace string  `json:"namespace,omitempty"` // empty means DefaultNamespace
	Image     string  `json:"-"`
	// VMM is empty, or auto, to let each worker choose.
	VMM engine.VMMName `json:"vmm,omitempty"`

	AdminToken string `json:"-"`
	// Secrets is zero to leave every Secret out of the manifests.
	Secrets Secrets `json:"-"`

	Database Database `json:"database,omitzero"`
	S3       S3       `json:"s3,omitzero"`
	Proxy    Proxy    `json:"-"`
	// CABundle is PEM that the API and the workers trust, beside the image's own roots.
	CABundle string `json:"ca_bundle,omitempty"`

	// The URLs at which an ingress serves the engine. Without them its services are NodePorts.
	APIURL       string `json:"api_url,omitempty"`
	DataPlaneURL string `json:"data_plane_url,omitempty"`
	// E2BURL is optional, even with an ingress.
	E2BURL string `json:"e2b_url,omitempty"`
	// NodeAddress is the IP address at which clients reach the NodePorts, and which the listeners' certificates name.
	NodeAddress string `json:"node_address,omitempty"`
}

// ServesTLS reports whether the engine's listeners are exposed on NodePorts, and so serve TLS themselves.
// Kind's are reached only from its own host.
func (s Settings) ServesTLS() bool { return s.Overlay == OverlayGeneric && s.APIURL == "" }

// ListenerCA returns the PEM of the CA behind the engine's own TLS.
func (s Settings) ListenerCA() (string, error) {
	node, _ := netip.ParseAddr(s.NodeAddress) // Check refuses all but an address or none.
	ca, err := pki.NewListenerCA([]byte(s.Secrets.SessionKey), node)
	if err != nil {
		return "", err
	}
	return string(ca.PEM()), nil
}

// Database is a PostgreSQL outside the engine. Zero means the engine's own.
type Database struct {
	URL string `json:"url,omitempty"`
	CA  string `json:"ca,omitempty"` // PEM
}

// S3 is where templates are kept, except in Kind.
type S3 struct {
	Bucket          string `json:"bucket,omitempty"`   // s3://BUCKET[/PREFIX]
	Endpoint        string `json:"endpoint,omitempty"` // empty means AWS
	Region          string `json:"region,omitempty"`
	AccessKeyID     string `json:"access_key_id,omitempty"`
	SecretAccessKey string `json:"secret_access_key,omitempty"`
	RoleARN         string `json:"role_arn,omitempty"` // for the EKS overlay
}

// Proxy is the values of HTTP_PROXY, HTTPS_PROXY and NO_PROXY for the API and the workers.
type Proxy struct{ HTTP, HTTPS, NoProxy string }

func (s Settings) namespace() string { return cmp.Or(s.Namespace, DefaultNamespace) }

// workerDir differs by namespace, so that two engines can share nodes.
func (s Settings) workerDir() string {
	if s.Overlay == OverlayKind || s.namespace() == DefaultNamespace {
		return WorkerDir
	}
	return WorkerDir + "-" + s.Namespace
}

var (
	dnsLabel = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)
	})
	s3Bucket = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^s3://[a-z0-9][-.a-z0-9]{1,61}[a-z0-9](/[[:graph:]]*)?$`)
	})
)

// Check refuses settings that could not run. Its errors name the flags of `space up`.
func (s Settings) Check() error {
	switch {
	case !slices.Contains([]Overlay{OverlayKind, OverlayGeneric, OverlayEKS}, s.Overlay):
		return fmt.Errorf("there is no overlay %q: use kind, generic or eks", s.Overlay)
	case !slices.Contains([]engine.VMMName{"", "auto", engine.VMMFirecracker, engine.VMMQEMU}, s.VMM):
		return fmt.Errorf("there is no VMM %q: use auto, firecracker or qemu", s.VMM)
	case s.Overlay != OverlayKind && s.S3.Bucket == "":
		return errors.New("the workers share templates through S3: specify a bucket with --s3-bucket s3://BUCKET[/PREFIX]")
	case s.S3.Bucket != "" && !s3Bucket().MatchString(s.S3.Bucket):
		return fmt.Errorf("--s3-bucket %q is not of the form s3://BUCKET[/PREFIX]", s.S3.Bucket)
	case (s.APIURL == "") != (s.DataPlaneURL == ""):
		return errors.New("--api-url and --data-plane-url must be used together: give both")
	case s.S3.RoleARN != "" && s.Overlay != OverlayEKS:
		return errors.New("--s3-role is for EKS: add --overlay eks")
	}
	return cmp.Or(
		checkHTTP("--s3-endpoint", s.S3.Endpoint), checkHTTP("--api-url", s.APIURL), checkHTTP("--data-plane-url", s.DataPlaneURL),
		checkHTTP("--e2b-url", s.E2BURL), CheckNamespace(s.namespace()), checkNodeAddress(s.NodeAddress), s.Database.check(), s.checkEKS(),
	)
}

// CheckNamespace refuses what cannot name a namespace.
func CheckNamespace(name string) error {
	if !dnsLabel().MatchString(name) {
		return fmt.Errorf("--namespace %q is not a valid namespace name: use up to 63 lower-case letters, digits and hyphens", name)
	}
	return nil
}

// CheckDatabase refuses settings that leave the engine with no database. Check does so only if they have secrets.
func (s Settings) CheckDatabase() error {
	if s.Database.URL == "" && !s.hasOwnDatabase() {
		return errors.New("the eks overlay has no database of its own: set SPACE_DATABASE_URL to the URL of your RDS database")
	}
	return nil
}

func checkHTTP(flag, text string) error {
	parsed, err := url.Parse(text)
	if text != "" && (err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" ||
		parsed.User != nil || parsed.RawQuery != "" || strings.Trim(parsed.Path, "/") != "") {
		return fmt.Errorf("%s must be of the form http[s]://HOST[:PORT]", flag)
	}
	return nil
}

func checkNodeAddress(text string) error {
	if address, err := netip.ParseAddr(text); text != "" && (err != nil || address.Zone() != "" || address.IsUnspecified()) {
		return fmt.Errorf("--node-address %.80q is not an IP address: for a host name, use an ingress and --api-url", text)
	}
	return nil
}

// check never repeats the URL, which holds a password.
func (d Database) check() error {
	parsed, err := url.Parse(d.URL)
	if d.URL != "" && (err != nil || parsed.Scheme != "postgres" && parsed.Scheme != "postgresql" || parsed.Hostname() == "") {
		return errors.New("the database's URL must be of the form postgres://USER:PASSWORD@HOST[:PORT]/DATABASE, " +
			"with special characters percent-encoded")
	}
	return nil
}

func (s Settings) checkEKS() error {
	switch {
	case s.Overlay != OverlayEKS:
		return nil
	case !strings.HasPrefix(s.APIURL, "https://") || !strings.HasPrefix(s.DataPlaneURL, "https://") ||
		hostOf(s.APIURL) == hostOf(s.DataPlaneURL):
		return errors.New("the eks overlay serves two host names over TLS: give --api-url https://HOST and --data-plane-url https://OTHER")
	case s.E2BURL != "" && (!strings.HasPrefix(s.E2BURL, "https://") ||
		slices.Contains([]string{hostOf(s.APIURL), hostOf(s.DataPlaneURL)}, hostOf(s.E2BURL))):
		return errors.New("the eks overlay serves E2B's SDKs on a third host name, over TLS: give --e2b-url https://THIRD")
	case !strings.HasPrefix(s.S3.RoleARN, "arn:"):
		return errors.New("the eks overlay reaches S3 through an IAM role: give its ARN with --s3-role")
	case !s.Secrets.IsZero():
		return s.CheckDatabase()
	}
	return nil
}

func hostOf(text string) string {
	parsed, err := url.Parse(text)
	if err != nil {
		return ""
	}
	return parsed.Hostname()
}
