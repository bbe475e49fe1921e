package harness

import (
	"fmt"
	"strings"
	"sync"
)

// ResolveAt makes the cluster's DNS pass every name that is not the cluster's own to a server, and cache nothing.
func (c Cluster) ResolveAt(server string) {
	c.t.Helper()
	const system = "--namespace=kube-system"
	corefile := ".:53 {\n errors\n health\n ready\n kubernetes cluster.local in-addr.arpa ip6.arpa\n forward . " + server + "\n}\n"
	c.Kubectl(system, "patch", "configmap", "coredns", "--type=merge", fmt.Sprintf(`--patch={"data": {"Corefile": %q}}`, corefile))
	c.Kubectl(system, "delete", "pods", "--selector=k8s-app=kube-dns")
	c.Kubectl(system, "rollout", "status", "deployment/coredns")
}

// Listeners lists each ADDRESS:PORT of the engine's pods and services.
func (c Cluster) Listeners() []string {
	c.t.Helper()
	const (
		pods = `{{range .items}}{{$ip := .status.podIP}}{{if $ip}}{{range .spec.containers}}{{range .ports}}` +
			`{{$ip}}:{{.containerPort}} {{end}}{{end}}{{end}}{{end}}`
		services = `{{range .items}}{{$ip := .spec.clusterIP}}{{if ne $ip "None"}}{{range .spec.ports}}{{$ip}}:{{.port}} {{end}}{{end}}{{end}}`
	)
	listeners := strings.Fields(c.Kubectl("get", "pods", "--output=go-template="+pods) + " " + c.Kubectl("get", "services", "--output=go-template="+services))
	if len(listeners) == 0 {
		c.t.Fatal("the engine's pods and services name no ports")
	}
	return listeners
}

// CutOff has a node drop every packet from or to the others, until heal is called or the test ends.
func (c Cluster) CutOff(node string) (heal func()) {
	c.t.Helper()
	rules := func(action string) {
		for _, rule := range []string{"PREROUTING -i eth0", "POSTROUTING -o eth0"} {
			c.Docker(strings.Fields("exec " + node + " iptables -t mangle " + action + " " + rule + " -j DROP")...)
		}
	}
	rules("-I")
	heal = sync.OnceFunc(func() { rules("-D") })
	c.t.Cleanup(heal)
	return heal
}
