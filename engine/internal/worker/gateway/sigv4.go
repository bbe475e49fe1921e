package gateway

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/smithy-go/encoding/httpbinding"

	"example.com/space/engine"
)

const amzTime = "20060102T150405Z"

var sigV4Header = regexp.MustCompile(
	`^AWS4-HMAC-SHA256 +Credential=([^/]+)/\d{8}/([^/]*)/([^/]+)/aws4_request, *SignedHeaders=([^,]+), *Signature=([0-9a-f]{64})$`)

// awsSignature is all that went into a request's AWS Signature Version 4, except the secret key.
type awsSignature struct {
	keyID, region, service, payloadHash string
	headers                             []string
	at                                  time.Time
	// escapesPath is set if the client escaped the path a second time, as is right for every service but S3.
	escapesPath bool
}

// signedWith returns the request's signature if that key made it, and otherwise nil: the client may have keys of its own.
func signedWith(out *outgoing, key string) (*awsSignature, error) {
	parts := sigV4Header.FindStringSubmatch(out.sent.Get("Authorization"))
	at, undated := time.Parse(amzTime, out.sent.Get("X-Amz-Date"))
	if parts == nil || undated != nil {
		return nil, nil
	}
	s := &awsSignature{
		keyID: parts[1], region: parts[2], service: parts[3], headers: strings.Split(parts[4], ";"), at: at,
		payloadHash: out.sent.Get("X-Amz-Content-Sha256"),
	}
	if s.payloadHash == "" {
		body, err := out.body()
		if err != nil {
			return nil, err
		}
		s.payloadHash = fmt.Sprintf("%x", sha256.Sum256(body))
	}
	for _, s.escapesPath = range []bool{false, true} {
		if s.digest(out, key) != parts[5] {
			continue
		}
		if strings.HasPrefix(s.payloadHash, "STREAMING-AWS4-") {
			return nil, engine.Errorf(engine.CodeInvalidRequest,
				"each chunk of the body is signed, and the gateway signs only whole requests: turn off the client's chunked signing")
		}
		return s, nil
	}
	return nil, nil
}

// digest computes the signature as the client did. AWS's signer cannot, since it chooses for itself whether to cover
// some headers, such as a Content-Length of zero.
func (s *awsSignature) digest(out *outgoing, key string) string {
	path, query := cmp.Or(out.URL.EscapedPath(), "/"), out.URL.Query()
	if s.escapesPath {
		path = httpbinding.EscapePath(path, false)
	}
	for _, values := range query {
		slices.Sort(values)
	}
	lines := []string{out.Method, path, strings.ReplaceAll(query.Encode(), "+", "%20")}
	for _, name := range s.headers {
		value := strings.Join(out.sent.Values(name), ",")
		if name == "host" {
			value = out.Host
		}
		lines = append(lines, name+":"+strings.Join(strings.Fields(value), " "))
	}
	request := sha256.Sum256([]byte(strings.Join(append(lines, "", strings.Join(s.headers, ";"), s.payloadHash), "\n")))
	scope := []string{s.at.Format("20060102"), s.region, s.service, "aws4_request"}
	sum := []byte("AWS4" + key)
	for _, text := range append(scope, fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", s.at.Format(amzTime), strings.Join(scope, "/"), request)) {
		mac := hmac.New(sha256.New, sum)
		mac.Write([]byte(text))
		sum = mac.Sum(nil)
	}
	return hex.EncodeToString(sum)
}

// renew signs the request with another key. It leaves out the headers that masking may still change.
func (s *awsSignature) renew(out *outgoing, key string) error {
	// The signer covers every header that it is given, and sorts the query, so it gets a copy.
	signed := &http.Request{Method: out.Method, Host: out.Host, URL: new(*out.URL), Header: http.Header{}}
	signed.URL.Host = out.Host
	for _, name := range s.headers {
		switch name {
		case "host", "accept-encoding", "range":
		case "content-length":
			signed.ContentLength = out.ContentLength
		default:
			signed.Header[http.CanonicalHeaderKey(name)] = slices.Clone(out.Header.Values(name))
		}
	}
	signer := v4.NewSigner(func(options *v4.SignerOptions) { options.DisableURIPathEscaping = !s.escapesPath })
	credentials := aws.Credentials{AccessKeyID: s.keyID, SecretAccessKey: key}
	err := signer.SignHTTP(out.Context(), credentials, signed, s.payloadHash, s.service, s.region, s.at)
	out.Header.Set("Authorization", signed.Header.Get("Authorization"))
	return err
}
