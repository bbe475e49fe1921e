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

// EnforceNetworkPolicies runs kube-network-policies, which is also kindnet's controller, on each node until the test ends.
// The rule that sends it packets is iptables', since not every kernel can queue them from nftables.
func (c Cluster) EnforceNetworkPolicies(program string) {
	c.t.Helper()
	const (
		rule  = "FORWARD -m conntrack --ctstate NEW -j NFQUEUE --queue-num 100"
		start = `dir=/var/run/secrets/kubernetes.io/serviceaccount; mkdir -p $dir; cp /etc/kubernetes/pki/ca.crt $dir; printf %s "$1" >$dir/token
KUBERNETES_SERVICE_HOST=$2 KUBERNETES_SERVICE_PORT=443 /policies --disable-nri >/var/log/policies.log 2>&1 &
echo $! >/run/policies.pid
until grep -q '^ *100 ' /proc/net/netfilter/nfnetlink_queue; do kill -0 $! || { tail /var/log/policies.log; exit 1; }; sleep 1; done
iptables -t mangle -I ` + rule
	)
	c.Kubectl("create", "clusterrolebinding", "policies", "--clusterrole=cluster-admin", "--serviceaccount=default:default")
	c.t.Cleanup(func() { c.Kubectl("delete", "clusterrolebinding", "policies") })
	token := c.Kubectl("create", "token", "default", "--namespace=default")
	server := c.Kubectl("get", "service", "kubernetes", "--namespace=default", "--output=jsonpath={.spec.clusterIP}")
	for _, node := range c.Nodes {
		c.Docker("cp", program, node+":/policies")
		c.Docker("exec", node, "sh", "-ec", start, "sh", token, server)
		c.t.Cleanup(func() {
			c.Docker("exec", node, "sh", "-ec", "iptables -t mangle -D "+rule+"; kill $(cat /run/policies.pid)")
		})
	}
}

// Connects reports whether a pod can open a TCP connection to another of the cluster's pods.
func (c Cluster) Connects(from Pod, ip, port string) bool {
	c.t.Helper()
	const script = `for ns in /var/run/netns/*; do
	if nsenter --net=$ns ip -o address | grep -qF " $1/"; then nsenter --net=$ns timeout 5 bash -c "</dev/tcp/$2/$3" && echo yes || echo no; fi
done`
	answer := c.Docker("exec", from.Spec.NodeName, "sh", "-c", script, "sh", from.Status.PodIP, ip, port)
	if answer != "yes" && answer != "no" {
		c.t.Fatalf("the network of %s was not found: %q", from.Metadata.Name, answer)
	}
	return answer == "yes"
}
