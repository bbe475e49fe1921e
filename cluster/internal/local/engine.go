package local

import (
	"context"
	"net/http"
	"os"
	"strings"
	"time"

	"example.com/space/engine/client"
	"example.com/space/engine/lib/pki"
)

const answerTimeout = 10 * time.Second

// Answers reports whether the engine there is serving, and takes the token.
func Answers(ctx context.Context, connection client.Config) bool {
	api, err := client.New(connection)
	if err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	_, err = api.Status(ctx)
	return err == nil
}

// Healthy reports whether the listener at a URL passes its health check. The CA is that of a client.Config.
func Healthy(ctx context.Context, url, ca string) bool {
	transport, err := pki.Trusting(http.DefaultTransport, ca)
	if err != nil {
		return false
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/healthz", nil)
	if err != nil {
		return false
	}
	request.Close = true
	response, err := transport.RoundTrip(request)
	if err != nil {
		return false
	}
	_ = response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// BootID changes when the host reboots.
func BootID() string {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return "unknown"
	}
	return strings.TrimSpace(string(id))
}
