package files

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func signedQuery(path, user, token string, access access, expiry int64) url.Values {
	text, query := path+":"+string(access)+":"+user+":"+token, url.Values{"path": {path}, "username": {user}}
	if expiry != 0 {
		query.Set("signature_expiration", strconv.FormatInt(expiry, 10))
		text += ":" + query.Get("signature_expiration")
	}
	digest := sha256.Sum256([]byte(text))
	query.Set("signature", "v1_"+base64.RawStdEncoding.EncodeToString(digest[:]))
	return query
}

func TestASignatureCoversAllOfItsRequest(t *testing.T) {
	later := time.Now().Add(24 * time.Hour).Unix()
	rapid.Check(t, func(t *rapid.T) {
		path, user := rapid.String().Draw(t, "path"), rapid.String().Draw(t, "user")
		expiry := rapid.SampledFrom([]int64{0, later}).Draw(t, "expiry")
		opens := func(access access, token, changed, value string) bool {
			query := signedQuery(path, user, "token", reading, expiry)
			query.Set(changed, value)
			signed, err := parseSignature(query, access)
			return err == nil && !signed.madeWith("first try") && signed.madeWith(token)
		}
		if !opens(reading, "token", "path", path) {
			t.Fatal("a true signature was refused")
		}
		if opens(writing, "token", "path", path) || opens(reading, "other", "path", path) || opens(reading, "token", "path", path+"x") ||
			opens(reading, "token", "username", user+"x") || opens(reading, "token", "signature_expiration", strconv.FormatInt(later+1, 10)) {
			t.Fatal("a changed request was admitted")
		}
	})
	if _, err := parseSignature(signedQuery("a", "", "token", reading, 1), reading); !errors.Is(err, errExpired) {
		t.Fatalf("an expired signature gave %v", err)
	}
}

func TestBadQueriesAreRefused(t *testing.T) {
	for _, query := range []string{"path=a&path=b", "mode=1", "path=%ff", "path=a%00", "path=%zz"} {
		if _, err := parseQuery(&http.Request{URL: &url.URL{RawQuery: query}}); err == nil {
			t.Errorf("%s was taken", query)
		}
	}
}

func TestGzipIsSentOnlyIfAccepted(t *testing.T) {
	for offer, want := range map[string]bool{"": false, "identity": false, "gzip;q=0": false, "br, GZIP": true, "deflate, gzip; q=0.5": true} {
		if got := acceptsGzip(&http.Request{Header: http.Header{"Accept-Encoding": {offer}}}); got != want {
			t.Errorf("%q: got %t", offer, got)
		}
	}
}
