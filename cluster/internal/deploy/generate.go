package deploy

import (
	"cmp"
	"encoding/base64"
	"maps"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const (
	adminSecret = "space-admin"
	trustDir    = "/etc/space/trust/"

	ownDatabaseURL = "postgres://space@space-postgres:7414/space?sslmode=verify-full&connect_timeout=5" +
		"&sslrootcert=/etc/space/tls/ca.crt&sslcert=/etc/space/tls/tls.crt&sslkey=/etc/space/tls/tls.key"
)

func newObject(apiVersion string, kind kind, name string) object {
	return object{"apiVersion": apiVersion, "kind": string(kind), "metadata": fields{"name": name}}
}

// dataObject makes a ConfigMap or a Secret of the values that are not empty.
func dataObject(kind kind, name string, values map[string]string) object {
	made := newObject("v1", kind, name)
	for key, value := range values {
		if kind == kindSecret { // not stringData, whose keys a later apply could not remove
			value = base64.StdEncoding.EncodeToString([]byte(value))
		}
		if value != "" {
			made.at("data")[key] = value
		}
	}
	return made
}

func (s Settings) configMaps() []object {
	blobs := map[string]string{"SPACE_BLOBS": cmp.Or(s.S3.Bucket, BlobsDir), "SPACE_S3_ENDPOINT": s.S3.Endpoint, "AWS_REGION": s.S3.Region}
	if s.CABundle != "" {
		blobs["SSL_CERT_FILE"] = trustDir + "bundle.crt"
	}
	listeners := map[string]string{}
	if s.ServesTLS() {
		listeners["SPACE_NODE_ADDRESS"], listeners["SPACE_TLS_LISTENERS"] = s.NodeAddress, "api dataplane"
		if s.E2BURL == "" { // else an ingress calls it in plain HTTP
			listeners["SPACE_TLS_LISTENERS"] += " e2b"
		}
	}
	return []object{
		dataObject(kindConfigMap, "space-blobs", blobs),
		dataObject(kindConfigMap, "space-listeners", listeners),
		dataObject(kindConfigMap, "space-trust", map[string]string{"bundle.crt": s.CABundle, "database.crt": s.Database.CA}),
	}
}

func (s Settings) secretObjects() []object {
	if s.Secrets.IsZero() {
		return nil
	}
	database := map[string]string{"SPACE_DATABASE_URL": cmp.Or(s.Database.URL, ownDatabaseURL)}
	if s.Database.CA != "" { // defaults, which the URL's own parameters override
		database["PGSSLROOTCERT"], database["PGSSLMODE"] = trustDir+"database.crt", "verify-full"
	}
	// The database's secrets and the shared store are lost with this key, so a second set of printed Secrets must not replace it.
	vault := dataObject(kindSecret, "space-vault", map[string]string{"SPACE_VAULT_KEY": s.Secrets.EffectiveVaultKey()})
	vault["immutable"] = true
	objects := []object{
		dataObject(kindSecret, adminSecret, map[string]string{"SPACE_ADMIN_TOKEN": s.AdminToken}),
		dataObject(kindSecret, "space-session", map[string]string{"SPACE_SESSION_KEY": s.Secrets.SessionKey}),
		vault,
		dataObject(kindSecret, "space-database", database),
		dataObject(kindSecret, "space-outbound", map[string]string{
			"AWS_ACCESS_KEY_ID": s.S3.AccessKeyID, "AWS_SECRET_ACCESS_KEY": s.S3.SecretAccessKey,
			"HTTP_PROXY": s.Proxy.HTTP, "HTTPS_PROXY": s.Proxy.HTTPS, "NO_PROXY": s.Proxy.exceptions(),
		}),
	}
	for _, role := range roles {
		if pair := s.Secrets.Certificates[role]; role != Postgres || s.hasOwnDatabase() {
			objects = append(objects, dataObject(kindSecret, role.objectName()+"-tls", map[string]string{
				"ca.crt": s.Secrets.CA.Certificate, "tls.crt": pair.Certificate, "tls.key": pair.Key,
			}))
		}
	}
	return objects
}

func (p Proxy) exceptions() string {
	if p.HTTP == "" && p.HTTPS == "" {
		return ""
	}
	return strings.TrimPrefix(p.NoProxy+","+Controller.objectName()+",.svc,.cluster.local", ",")
}

// outsidePolicies opens the ports of what the settings name. A policy cannot name a host.
func (s Settings) outsidePolicies() (policies []object) {
	if !s.hasOwnDatabase() {
		policies = append(policies, egressPolicy("space-to-database", []Role{API, Controller, DataPlane}, cmp.Or(s.Database.URL, ownDatabaseURL)))
	}
	outbound := []string{s.Proxy.HTTP, s.Proxy.HTTPS}
	if s.S3.Bucket != "" {
		outbound = append(outbound, cmp.Or(s.S3.Endpoint, "https://"))
	}
	if outbound = slices.DeleteFunc(outbound, func(target string) bool { return target == "" }); len(outbound) > 0 {
		policies = append(policies, egressPolicy("space-outbound", []Role{API, Controller, Worker}, outbound...))
	}
	return append(policies, s.sandboxPolicy())
}

// sandboxPolicy lets the gateway, which judges sandboxes' connections, reach every TCP port but the database's.
func (s Settings) sandboxPolicy() object {
	database := portOf(cmp.Or(s.Database.URL, ownDatabaseURL))
	var ports []any
	for _, span := range [][2]int{{1, database - 1}, {database + 1, math.MaxUint16}} {
		if span[0] <= span[1] {
			ports = append(ports, fields{"port": span[0], "endPort": span[1]})
		}
	}
	return portsPolicy("space-sandboxes", []Role{Worker}, ports)
}

func egressPolicy(name string, from []Role, urls ...string) object {
	var ports []any
	open := map[int]bool{}
	for _, target := range urls {
		open[portOf(target)] = true
	}
	for _, port := range slices.Sorted(maps.Keys(open)) {
		ports = append(ports, fields{"port": port})
	}
	return portsPolicy(name, from, ports)
}

func portsPolicy(name string, from []Role, ports []any) object {
	var names []any
	for _, role := range from {
		names = append(names, role.objectName())
	}
	policy := newObject("networking.k8s.io/v1", kindNetworkPolicy, name)
	policy["spec"] = fields{
		"podSelector": fields{"matchExpressions": []any{fields{"key": nameLabel, "operator": "In", "values": names}}},
		"policyTypes": []any{"Egress"},
		"egress":      []any{fields{"ports": ports}},
	}
	return policy
}

func portOf(target string) int {
	if !strings.Contains(target, "://") { // as proxies are often written
		target = "http://" + target
	}
	parsed, err := url.Parse(target)
	if err != nil {
		return 80
	}
	port, _ := strconv.Atoi(parsed.Port())
	return cmp.Or(port, map[string]int{"https": 443, "postgres": 5432, "postgresql": 5432, "socks5": 1080}[parsed.Scheme], 80)
}
