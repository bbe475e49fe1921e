package gateway

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"example.com/space/engine"
)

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
	at, undated := time.Parse("20060102T150405Z", out.sent.Get("X-Amz-Date"))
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
		if made, err := s.sign(out, out.sent, key); err != nil || !strings.HasSuffix(made, parts[5]) {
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

// renew signs the request with another key. It leaves out the headers that masking may still change.
func (s *awsSignature) renew(out *outgoing, key string) error {
	s.headers = slices.DeleteFunc(s.headers, func(name string) bool { return name == "accept-encoding" || name == "range" })
	signature, err := s.sign(out, out.Header, key)
	out.Header.Set("Authorization", signature)
	return err
}

// sign returns the Authorization header. The signer covers every header that it is given, and sorts the query.
func (s *awsSignature) sign(out *outgoing, header http.Header, key string) (string, error) {
	signed := &http.Request{Method: out.Method, Host: out.Host, URL: new(*out.URL), Header: http.Header{}}
	signed.URL.Host = out.Host
	for _, name := range s.headers {
		if name == "content-length" {
			signed.ContentLength = out.ContentLength
		} else if name != "host" {
			signed.Header[http.CanonicalHeaderKey(name)] = slices.Clone(header.Values(name))
		}
	}
	signer := v4.NewSigner(func(options *v4.SignerOptions) { options.DisableURIPathEscaping = !s.escapesPath })
	credentials := aws.Credentials{AccessKeyID: s.keyID, SecretAccessKey: key}
	err := signer.SignHTTP(out.Context(), credentials, signed, s.payloadHash, s.service, s.region, s.at)
	return signed.Header.Get("Authorization"), err
}
