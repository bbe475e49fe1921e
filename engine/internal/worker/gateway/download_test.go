package gateway

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"example.com/space/engine"
)

const longKey = "sk-ant-api03-R7vQx2Lm9ZtB4kWc_8HyN3dFj6PsG1aUe5XoV0iTq-KbM2wYh7CzJ4nDr9SgE6uLf3AxO8pIv1tZk5mWc0yHb-Qd4gAA"

func randomBytes(size int) []byte {
	return must(io.ReadAll(io.LimitReader(rand.NewChaCha8([32]byte{}), int64(size))))
}

func gzipped(content []byte) []byte {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	must(packer.Write(content))
	check(packer.Close())
	return packed.Bytes()
}

// ordinaryFiles returns downloads that hold no secret, by name. The size is approximate, and before compression.
func ordinaryFiles(size int) map[string][]byte {
	var text []byte
	for random := rand.New(rand.NewPCG(1, 2)); len(text) < size; {
		text = fmt.Appendf(text, `{"id": %d, "url": "https://a.test/items/%x?q=a%%20b", "text": "Keys start with sk-ant-api03-.\nIt is \"%d\"."}`+"\n",
			random.Uint32(), random.Uint64(), random.IntN(1000))
	}
	return map[string][]byte{
		"binary": randomBytes(size), "json": text, "gzip": gzipped(text),
		"base64": base64.StdEncoding.AppendEncode(nil, randomBytes(size*3/4)),
	}
}

func (r *rig) serveFiles(version int, files map[string][]byte) {
	r.serve(version, func(w http.ResponseWriter, request *http.Request) {
		http.ServeContent(w, request, "", time.Time{}, bytes.NewReader(files[request.URL.Path[1:]]))
	})
}

func TestOrdinaryDownloadsArriveWhole(t *testing.T) {
	files := ordinaryFiles(1 << 20)
	eachVersion(t, func(t *testing.T, version int) {
		r := newRig(t, "secret a.test")
		r.vault = func() (string, error) { return longKey, nil }
		r.serveFiles(version, files)
		client := r.client(version)
		for name, content := range files {
			for header, want := range map[string][]byte{
				"": content, "bytes=0-0": content[:1], "bytes=70000-90000": content[70000:90001], "bytes=100000-": content[100000:],
				"bytes=-10": content[len(content)-10:], "bytes=5-99999999": content[5:], "bytes=0-1,5-9": content,
			} {
				reply := must(client.Do(get("https://a.test/"+name, "Range", header)))
				got := must(io.ReadAll(reply.Body))
				reply.Body.Close()
				part, isPart := partSent(reply)
				if !bytes.Equal(got, want) || isPart == (header == "" || header == "bytes=0-1,5-9") ||
					isPart && (!bytes.Equal(content[part.first:part.last+1], want) || part.size != int64(len(content))) {
					t.Errorf("%s, %q: got %d bytes, want %d: %v", name, header, len(got), len(want), reply.Header)
				}
			}
			r.expect(client, get("https://a.test/"+name, "Range", "bytes=99999999-"), http.StatusRequestedRangeNotSatisfiable, "")
		}
		if logged := r.logged(engine.NetworkMask); len(logged) > 0 {
			t.Error(logged)
		}
	})
}

// BenchmarkDownload includes the work of the server and of the client. Only replies from a bound host are searched.
func BenchmarkDownload(b *testing.B) {
	files := ordinaryFiles(32 << 20)
	for _, name := range []string{"binary", "json", "base64", "gzip"} {
		for _, host := range []string{"unbound", "bound"} {
			b.Run(name+"/"+host, func(b *testing.B) {
				r := newRig(b, "unbound.test", "secret bound.test")
				r.vault = func() (string, error) { return longKey, nil }
				r.serveFiles(1, files)
				client := r.client(1)
				client.Timeout = 0
				b.SetBytes(int64(len(files[name])))
				for b.Loop() {
					reply := must(client.Get("https://" + host + ".test/" + name))
					must(io.Copy(io.Discard, reply.Body))
					reply.Body.Close()
				}
			})
		}
	}
}

// BenchmarkSmallRequests makes one request after another, on one connection and on a new one each time. It leaves out the
// real vault.
func BenchmarkSmallRequests(b *testing.B) {
	for _, connection := range []string{"keep-alive", "close"} {
		for _, host := range []string{"unbound", "bound"} {
			b.Run(connection+"/"+host, func(b *testing.B) {
				r := newRig(b, "unbound.test", "secret bound.test")
				r.vault = func() (string, error) { return longKey, nil }
				r.serveFiles(1, ordinaryFiles(1<<10))
				client := r.client(1)
				b.ReportAllocs()
				for b.Loop() {
					reply := must(client.Do(get("https://"+host+".test/json", "Connection", connection)))
					must(io.Copy(io.Discard, reply.Body))
					reply.Body.Close()
				}
			})
		}
	}
}
