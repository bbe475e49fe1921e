package gateway

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/space/engine"
)

// logged returns the reasons of the log's lines with that action.
func (r *rig) logged(action engine.NetworkAction) (reasons []string) {
	for _, decision := range r.decisions.all() {
		if decision.Action == action {
			reasons = append(reasons, decision.Reason)
		}
	}
	return reasons
}

func TestEchoesAreMaskedAndLogged(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		r := newRig(t, "secret a.test")
		r.serve(version, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Link", url.QueryEscape(secretValue))
			w.WriteHeader(http.StatusEarlyHints)
			w.Header().Set("Trailer", "Late")
			for _, character := range secretValue {
				say(w, string(character))
			}
			w.Header().Set("Late", base64.StdEncoding.EncodeToString([]byte(secretValue)))
		})
		var hint string
		trace := &httptrace.ClientTrace{Got1xxResponse: func(_ int, header textproto.MIMEHeader) error { hint = header.Get("Link"); return nil }}
		seen := r.expect(r.client(version), get("https://a.test/x").WithContext(httptrace.WithClientTrace(t.Context(), trace)), http.StatusOK, masked)
		if !strings.Contains(seen, "Link: "+masked) || !strings.Contains(seen, "Late: "+masked) || !strings.HasPrefix(hint, masked) {
			t.Errorf("the guest saw %q and %q", hint, seen)
		}
		const prefix = "the secret KEY was masked in the reply's "
		log := r.decisions.all()
		if !slices.Equal(r.logged(engine.NetworkMask), []string{prefix + "headers", prefix + "body", prefix + "trailers"}) ||
			log[0].Action != engine.NetworkAllow || log[1].Path != "/x" {
			t.Errorf("the log has %+v", log)
		}
	})
}

func TestCompressedRepliesAreMaskedOrRefused(t *testing.T) {
	eachVersion(t, func(t *testing.T, version int) {
		r, packed := newRig(t, "secret a.test"), gzipped([]byte("key="+secretValue))
		r.serve(version, func(w http.ResponseWriter, request *http.Request) {
			w.Header().Set("Content-Encoding", request.URL.Query().Get("encoding"))
			switch request.URL.Path {
			case "/unchanged":
				w.WriteHeader(http.StatusNotModified)
			case "/streamed":
				say(w, string(packed))
			default:
				_, _ = w.Write(packed)
			}
		})
		client := r.client(version)
		r.expect(client, get("https://a.test/?encoding=gzip"), http.StatusOK, "key="+masked)
		r.expect(client, get("https://a.test/unchanged?encoding=gzip"), http.StatusNotModified, "")
		r.expect(client, get("https://a.test/?encoding=br"), http.StatusBadGateway, "cannot be searched")
		r.expect(client, get("https://a.test/"), http.StatusBadGateway, "a gzip file that holds the secret KEY")
		if reply, err := client.Get("https://a.test/streamed"); err == nil {
			r.expectCut(reply.Body)
			reply.Body.Close()
		}
		if refusals := r.logged(engine.NetworkDeny); len(refusals) < 3 {
			t.Errorf("the log has %q", refusals)
		}
	})
}

func TestAMalformedReplyIsNotQuoted(t *testing.T) {
	r := newRig(t, "secret a.test")
	r.serve(1, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := w.(http.Hijacker).Hijack()
		check(err)
		defer conn.Close()
		fmt.Fprintf(conn, "%s\r\n\r\n", secretValue)
	})
	r.expect(r.client(1), get("https://a.test"), http.StatusBadGateway, masked)
}

func TestASecretCannotBeCollectedInRanges(t *testing.T) {
	padding := strings.Repeat("filler ", 2000)
	r, text := newRig(t, "secret a.test"), padding+secretValue+" "+padding
	files := map[string][]byte{"text": []byte(text), "gzip": gzipped(slices.Concat(randomBytes(200_000), []byte(text)))}
	r.serve(0, func(w http.ResponseWriter, request *http.Request) {
		for _, other := range []string{"X-Ms-Range", "X-Other-Range"} {
			if value := request.Header.Get(other); value != "" {
				request.Header.Set("Range", value)
			}
		}
		http.ServeContent(w, request, "", time.Time{}, bytes.NewReader(files[request.URL.Path[1:]]))
	})
	client := r.client(2)
	for i := range secretValue {
		one := fmt.Sprintf("bytes=%d-%[1]d", len(padding)+i)
		r.expect(client, get("https://a.test/text", "Range", one), http.StatusPartialContent, "*")
		r.expect(client, get("https://a.test/text", "X-Ms-Range", one), http.StatusPartialContent, "*")
		r.expect(client, get("https://a.test/text", "X-Other-Range", one), http.StatusBadGateway, "a part of a file")
		r.expect(client, get("https://a.test/text", "Range", one+",0-0"), http.StatusOK, masked)
		r.expect(client, request(http.MethodPost, "https://a.test/text", nil, "Range", one), http.StatusOK, masked)
	}
	r.expect(client, get("https://a.test/gzip", "Range", "bytes=-300"), http.StatusBadGateway, "a gzip file that holds the secret")
}

func TestWebSocketMessagesAreMasked(t *testing.T) {
	frames := func(value string) string {
		return "\x01\x03" + value[:3] + "\x89\x00" + "\x80\x15" + value[3:] + "\x81\x01s" + "\x88\x1a\x03\xe8" + value
	}
	r := newRig(t, "secret a.test")
	r.serve(0, func(w http.ResponseWriter, _ *http.Request) { switchProtocols(w, frames(secretValue)) })
	conn := r.connectTLS("a.test:443", "a.test")
	must(io.WriteString(conn, "GET / HTTP/1.1\r\nHost: a.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"))
	from := bufio.NewReader(conn)
	must(http.ReadResponse(from, nil)).Body.Close()
	r.expectText(from, frames(masked))
	must(io.WriteString(conn, "\xc1\x02hi")) // comes back as a compressed frame
	if rest, _ := io.ReadAll(from); len(rest) > 0 || len(r.logged(engine.NetworkMask)) != 1 || len(r.logged(engine.NetworkDeny)) != 1 {
		t.Errorf("read %q, and the log has %+v", rest, r.decisions.all())
	}
}
