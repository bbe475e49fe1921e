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
	vaultSecret = "space-vault"
	trustDir    = "/etc/space/trust/"

	ownDatabaseURL = "postgres://space@space-postgres:7414/space?sslmode=verify-full&connect_timeout=5" +
		"&sslrootcert=/etc/space/tls/ca.crt&sslcert=/etc/space/tls/tls.crt&sslkey=/etc/space/tls/tls.key"
)

// dataObject makes a ConfigMap or a Secret of the values that are not empty.
func dataObject(kind kind, name string, values map[string]string) object {
	made := object{"apiVersion": "v1", "kind": string(kind), "metadata": fields{"name": name}}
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
	vault := dataObject(kindSecret, vaultSecret, map[string]string{"SPACE_VAULT_KEY": s.Secrets.EffectiveVaultKey()})
	vault["immutable"] = true
	objects := []object{
		dataObject(kindSecret, adminSecret, map[string]string{"SPACE_ADMIN_TOKEN": s.AdminToken}),
		dataObject(kindSecret, "space-session", map[string]string{"SPACE_SESSION_KEY": s.Secrets.SessionKey}),
		vault,
		dataObject(kindSecret, "space-previous-vault", map[string]string{"SPACE_PREVIOUS_VAULT_KEY": s.Secrets.PreviousVaultKey}),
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

// outboundURLs returns the proxies and the S3 server, which the API, the controller and the workers connect to.
func (s Settings) outboundURLs() []string {
	urls := []string{s.Proxy.HTTP, s.Proxy.HTTPS}
	if s.S3.Bucket != "" {
		urls = append(urls, cmp.Or(s.S3.Endpoint, "https://"))
	}
	return slices.DeleteFunc(urls, func(target string) bool { return target == "" })
}

// setEgressPorts writes the ports of the database, the S3 server and the proxies into the network policies.
func (s Settings) setEgressPorts(objects []object) {
	database := portOf(cmp.Or(s.Database.URL, ownDatabaseURL))
	if s.Database.URL == "" && !s.hasOwnDatabase() { // the URL is in a Secret that was applied earlier
		database = portOf("postgres://")
	}
	ports := map[string][]any{"space-to-database": {fields{"port": database}}}
	for _, span := range [][2]int{{1, database - 1}, {database + 1, math.MaxUint16}} {
		if span[0] <= span[1] {
			ports["space-sandboxes"] = append(ports["space-sandboxes"], fields{"port": span[0], "endPort": span[1]})
		}
	}
	open := map[int]bool{}
	for _, target := range s.outboundURLs() {
		open[portOf(target)] = true
	}
	for _, port := range slices.Sorted(maps.Keys(open)) {
		ports["space-outbound"] = append(ports["space-outbound"], fields{"port": port})
	}
	for name, allowed := range ports {
		if policy := find(objects, kindNetworkPolicy, name); policy != nil {
			policy.at("spec")["egress"] = []any{fields{"ports": allowed}}
		}
	}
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
