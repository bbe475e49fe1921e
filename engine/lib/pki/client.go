package pki

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
)

// Trusting returns a copy of a transport that trusts the CAs in some PEM, and no others. Without any, it returns the transport.
func Trusting(transport http.RoundTripper, ca string) (http.RoundTripper, error) {
	if ca == "" {
		return transport, nil
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(ca)) {
		return nil, errors.New("the engine's CA is not a certificate in PEM: `space env` prints the name of its file")
	}
	standard, ok := transport.(*http.Transport)
	if !ok {
		return nil, errors.New("a CA can be given only to an *http.Transport: have your own transport trust it, and leave it out")
	}
	standard = standard.Clone()
	if standard.TLSClientConfig == nil {
		standard.TLSClientConfig = &tls.Config{}
	}
	standard.TLSClientConfig.RootCAs = roots
	return standard, nil
}
