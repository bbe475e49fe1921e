package kind

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/mode"
)

func TestWhichRuntimeWillDo(t *testing.T) {
	docker := func(socket, info string) string {
		return `read -r kernel </proc/sys/kernel/osrelease; case $1 in context) echo ` + socket + `;; info) ` + info + `;; esac`
	}
	const socket = "unix:///mock.sock"
	local := func(fields string) string {
		return docker(socket, `printf '{"KernelVersion":"%s"`+fields+`}' "$kernel"`)
	}
	for name, test := range map[string]struct {
		docker, podman  string
		allowRootPodman bool
		want            Program
		says            string
	}{
		"none":             {says: "neither Docker nor Podman"},
		"local":            {docker: local(""), want: Docker},
		"remote":           {docker: docker("ssh://builder.test", "exit 1"), says: "remote, at ssh://builder.test"},
		"Desktop":          {docker: local(`,"OperatingSystem":"Docker Desktop"`), says: "Desktop's VM"},
		"another VM":       {docker: docker(socket, `echo '{"KernelVersion":"1.0"}'`), says: "another kernel"},
		"rootless":         {docker: local(`,"SecurityOptions":["name=rootless"]`), allowRootPodman: true, says: "rootless"},
		"stopped":          {docker: local(`,"ServerErrors":["Cannot connect"]`), says: "does not answer"},
		"Podman as docker": {docker: "echo podman version 5", podman: "echo {}", want: Podman},
		"remote Podman":    {podman: `echo '{"host":{"serviceIsRemote":true}}'`, allowRootPodman: true, says: "remote"},
		"rootless Podman":  {podman: `echo '{"host":{"security":{"rootless":true}}}'`, says: "rootless"},
		"root's Podman":    {podman: `echo '{"host":{"security":{"rootless":true}}}'`, allowRootPodman: true, want: Podman},
	} {
		dir := t.TempDir()
		t.Setenv("PATH", dir)
		for program, script := range map[string]string{"docker": test.docker, "podman": test.podman} {
			if script == "" {
				continue
			}
			if err := os.WriteFile(filepath.Join(dir, program), []byte("#!/bin/sh\n"+script), 0o755); err != nil {
				t.Fatal(err)
			}
		}
		found, err := findRuntime(t.Context(), test.allowRootPodman, Docker, Podman)
		if found.Program != test.want || (err != nil) != (test.says != "") || err != nil && !strings.Contains(err.Error(), test.says) {
			t.Errorf("%s: got %+v, %v", name, found, err)
		}
	}
}

func TestFewerWorkersAreRefused(t *testing.T) {
	record := home.Record{Kind: home.KindRecord{Workers: 3}}
	_, err := Mode{Files: home.Home{Dir: t.TempDir()}}.Plan(t.Context(), t.TempDir(), record, mode.Options{Workers: 2})
	if err == nil || !strings.Contains(err.Error(), "has 3 workers") {
		t.Errorf("got %v", err)
	}
}

func TestEachNodeHasItsOwnPoolAndOnlyTheFirstTheDatabaseAndPorts(t *testing.T) {
	files := home.Home{Dir: "/a home"}
	mounted := map[string]int{}
	for i, node := range clusterConfig(files, 3, "image", subnets{}, ports{1, 2, 3}).Nodes {
		for _, mount := range node.ExtraMounts {
			mounted[mount.HostPath]++
		}
		if first := i == 0; first != (node.Role == controlPlane) || first != (len(node.ExtraPortMappings) == 3) {
			t.Errorf("node %d: %+v", i, node)
		}
		for _, mapping := range node.ExtraPortMappings {
			if mapping.ListenAddress != "127.0.0.1" {
				t.Errorf("a port is open to others: %+v", mapping)
			}
		}
	}
	if len(mounted) != 5 || mounted[files.SharedBlobsDir()] != 3 || mounted[files.PostgresDir()] != 1 ||
		mounted[files.NodeDir("worker2")] != 1 {
		t.Errorf("mounted: %v", mounted)
	}
}

func TestAnInterruptDoesNotWaitForKind(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	err := interruptible(ctx, func() error {
		interrupt()
		<-t.Context().Done()
		return nil
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestTheHostsProxyAndCAs(t *testing.T) {
	const certificate = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
	saved := "\ufeff" + strings.ReplaceAll(certificate+strings.ReplaceAll(certificate, "CERTIFICATE", "PRIVATE KEY"), "\n", "\r\n")
	bundle := filepath.Join(t.TempDir(), "bundle.pem")
	if err := os.WriteFile(bundle, []byte(saved), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{"SSL_CERT_FILE": bundle, "HTTP_PROXY": "localhost:3128", "HTTPS_PROXY": "",
		"https_proxy": "http://proxy.test"} {
		t.Setenv(name, value)
	}
	network, warnings, err := readHostNetwork()
	if err != nil || network.CABundle != certificate || network.Proxy.HTTP != "" || network.Proxy.HTTPS != "http://proxy.test" ||
		len(warnings) != 1 {
		t.Errorf("got %+v, %q, %v", network, warnings, err)
	}
}
