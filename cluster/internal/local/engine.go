package local

import (
	"context"
	"net/http"
	"os"
	"strings"
	"time"

	"example.com/space/engine/client"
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

// Healthy reports whether the listener at a URL passes its health check.
func Healthy(ctx context.Context, url string) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/healthz", nil)
	if err != nil {
		return false
	}
	response, err := http.DefaultClient.Do(request)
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
