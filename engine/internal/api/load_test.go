package api_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/space/engine"
	"example.com/space/engine/internal/store"
)

// BenchmarkConcurrentCreates measures how many creates one API process accepts per second, while the controller
// carries them out on fake workers.
func BenchmarkConcurrentCreates(b *testing.B) {
	if !suite.OnPostgres() {
		b.Run("SQLite", func(b *testing.B) { benchmarkCreates(b, newRig(b), workerID) })
		return
	}
	b.Run("PostgreSQL", func(b *testing.B) { benchmarkCreates(b, newRig(b), workerID, "second", "third") })
	b.Run("PostgreSQL-1ms-away", func(b *testing.B) {
		r := newRig(b)
		r.delayDatabase(time.Millisecond)
		benchmarkCreates(b, r, workerID, "second", "third")
	})
}

func benchmarkCreates(b *testing.B, r *rig, ids ...engine.WorkerID) {
	workers := r.withSleepers(ids...)
	for _, clients := range []int{1, 32} {
		b.Run(fmt.Sprint("clients=", clients), func(b *testing.B) {
			r.hear(workers...)
			var started atomic.Int64
			var running sync.WaitGroup
			b.ResetTimer()
			for range clients {
				running.Go(func() {
					for started.Add(1) <= int64(b.N) {
						reply := r.post(sandboxes+"?wait=0s", `{"template":"base"}`)
						if reply.status != http.StatusAccepted {
							b.Errorf("status %d: %s", reply.status, reply.body)
							return
						}
					}
				})
			}
			running.Wait()
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "creates/s")
		})
	}
}

// delayDatabase replaces the API with one whose round trips to PostgreSQL take longer, as they do over a network.
func (r *rig) delayDatabase(delay time.Duration) {
	const socket = ".s.PGSQL.5432"
	address, err := url.Parse(r.database)
	r.check(err)
	query, dir := address.Query(), r.TempDir()
	server := filepath.Join(query.Get("host"), socket)
	listener, err := net.Listen("unix", filepath.Join(dir, socket))
	r.check(err)
	r.Cleanup(func() { listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relayDelayed(client, server, delay)
		}
	}()
	query.Set("host", dir)
	address.RawQuery = query.Encode()
	delayed, err := store.OpenPostgres(r.Context(), address.String(), r.config.Log)
	r.check(err)
	r.Cleanup(func() { r.check(delayed.Close()) })
	r.config.Store = delayed
	r.url = r.serve(r.newAPI())
}

func relayDelayed(client net.Conn, socket string, delay time.Duration) {
	defer client.Close()
	server, err := net.Dial("unix", socket)
	if err != nil {
		return
	}
	defer server.Close()
	go func() { _, _ = io.Copy(client, server) }()
	_, _ = io.Copy(delayedWriter{server, delay}, client)
}

type delayedWriter struct {
	to    io.Writer
	delay time.Duration
}

func (w delayedWriter) Write(data []byte) (int, error) {
	time.Sleep(w.delay)
	return w.to.Write(data)
}
