package provision

import (
	"context"
	"crypto/md5"
	"crypto/sha1"
	"crypto/x509"
	"database/sql"
	"encoding/asn1"
	"encoding/binary"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	_ "modernc.org/sqlite" // NSS keeps its certificates in SQLite

	"example.com/space/engine"
)

// nssFolder is the database that Chromium and other users of NSS share, in a home.
const nssFolder = ".pki/nssdb"

// trustInBrowsers adds the CAs to the stores that ignore the system's bundle. An image seldom has NSS's own tool when it
// is provisioned, so the database is written here.
func (p Provision) trustInBrowsers(ctx context.Context, files *settingsFiles, homes []home) error {
	anchors := map[string][]byte{path.Join(anchorsDir, gatewayAnchor+".crt"): []byte(p.GatewayCA)}
	present := files.list(ctx, anchorsDir, maxCertificates)
	for _, certificate := range missingFrom(nil, p.HostCAs) {
		name := hostAnchor(certificate) + ".crt"
		if slices.ContainsFunc(present, func(file engine.FileInfo) bool { return file.Name == name }) {
			anchors[path.Join(anchorsDir, name)] = certificate
		}
	}
	names, bundle := slices.Sorted(maps.Keys(anchors)), ""
	for _, name := range names {
		bundle += string(anchors[name])
	}
	database, err := nssDatabases.get(bundle)
	if err != nil {
		return fmt.Errorf("make the certificate database for browsers: %w", err)
	}
	for _, home := range append(homes, home(asRoot("/etc/skel"))) {
		if !files.offerWithMode(ctx, home.file(nssFolder+"/cert9.db"), database, 0o600) && files.hasCertutil(ctx) {
			const timeout = 30 * time.Second
			files.runAs(ctx, home.User, timeout, "certutil", "-A", "-d", "sql:"+home.file(nssFolder).Path, "-t", "C,,",
				"-n", "space-"+digest([]byte(p.GatewayCA))[:16], "-i", path.Join(anchorsDir, gatewayAnchor+".crt"))
		}
	}
	// Firefox has a database in each profile.
	install, _ := json.Marshal(names) // strings always encode
	files.offer(ctx, asRoot("/etc/firefox/policies/policies.json"), `{"policies":{"Certificates":{"Install":`+string(install)+"}}}\n")
	return nil
}

func (g *guest) hasCertutil(ctx context.Context) bool {
	_, err := g.stat(ctx, "/usr/bin/certutil")
	return err == nil
}

// nssDatabases remembers the last database, since most guests get the same.
var nssDatabases lastDatabase

type lastDatabase struct {
	mu              sync.Mutex
	bundle, content string
}

func (l *lastDatabase) get(bundle string) (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.content == "" || l.bundle != bundle {
		content, err := nssDatabase(bundle)
		if err != nil {
			return "", err
		}
		l.bundle, l.content = bundle, string(content)
	}
	return l.content, nil
}

// The PKCS #11 attributes of a certificate and of its trust, and their values.
const (
	attrClass, attrToken, attrPrivate, attrLabel, attrValue              = 0x0, 0x1, 0x2, 0x3, 0x11
	attrCertificateType, attrIssuer, attrSerial, attrSubject, attrID     = 0x80, 0x81, 0x82, 0x101, 0x102
	attrModifiable, attrStepUp, attrSHA1, attrMD5                        = 0x170, 0xce536360, 0xce5363b4, 0xce5363b5
	attrServerAuth, attrClientAuth, attrCodeSigning, attrEmailProtection = 0xce536358, 0xce536359, 0xce53635a, 0xce53635b

	classCertificate, classTrust, trustedCA, mustVerify = 1, 0xce534353, 0xce534352, 0xce534353
)

// nssColumns has the first and last of each run of the attributes that NSS expects a column for.
var nssColumns = [][2]uint32{
	{0x0, 0x3}, {0x10, 0x12}, {0x80, 0x8b}, {0x90, 0x90}, {0x100, 0x10c}, {0x110, 0x111}, {0x120, 0x129}, {0x130, 0x134}, {0x160, 0x166},
	{0x170, 0x170}, {0x180, 0x181}, {0x200, 0x202}, {0x210, 0x210}, {0x300, 0x302}, {0x400, 0x406}, {0x480, 0x482}, {0x500, 0x503},
	{0x40000211, 0x40000212}, {0x80000001, 0x80000001}, {0xce534351, 0xce534358}, {0xce534364, 0xce534369}, {0xce534373, 0xce534374},
	{0xce536351, 0xce536360}, {0xce5363b4, 0xce5363b5}, {0xd5a0db00, 0xd5a0db00},
}

// nssDatabase returns a cert9.db that trusts each certificate of a PEM bundle to sign for servers.
func nssDatabase(bundle string) (content []byte, err error) {
	dir, err := os.MkdirTemp("", "space-nss")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "cert9.db")
	db, err := sql.Open("sqlite", "file:"+file+"?_pragma=synchronous(off)&_pragma=journal_mode(memory)")
	if err != nil {
		return nil, err
	}
	if err := errors.Join(fillNSS(db, []byte(bundle)), db.Close()); err != nil {
		return nil, err
	}
	return os.ReadFile(file)
}

func fillNSS(db *sql.DB, bundle []byte) error {
	var script strings.Builder
	script.WriteString("CREATE TABLE nssPublic (id PRIMARY KEY UNIQUE ON CONFLICT ABORT")
	for _, run := range nssColumns {
		for attribute := run[0]; attribute <= run[1]; attribute++ {
			fmt.Fprintf(&script, ", a%x", attribute)
		}
	}
	script.WriteString(");\n")
	id := 0
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		for _, object := range nssObjects(block.Bytes) {
			var columns, values string
			for _, attribute := range slices.Sorted(maps.Keys(object)) {
				columns, values = fmt.Sprintf("%s, a%x", columns, attribute), fmt.Sprintf("%s, x'%x'", values, object[attribute])
			}
			id++
			fmt.Fprintf(&script, "INSERT INTO nssPublic (id%s) VALUES (%d%s);\n", columns, id, values)
		}
	}
	_, err := db.Exec(script.String())
	return err
}

// nssObjects returns a certificate and the record of its trust, or nothing if it is malformed.
func nssObjects(der []byte) []map[uint32][]byte {
	parsed, err := x509.ParseCertificate(der)
	if err != nil {
		return nil
	}
	number := func(n uint32) []byte { return binary.BigEndian.AppendUint32(nil, n) }
	serial, _ := asn1.Marshal(parsed.SerialNumber) // an integer always encodes
	sha, md := sha1.Sum(der), md5.Sum(der)
	certificate := map[uint32][]byte{
		attrToken: {1}, attrPrivate: {0}, attrModifiable: {1}, attrLabel: []byte("space-" + digest(der)[:16]),
		attrIssuer: parsed.RawIssuer, attrSerial: serial,
	}
	trust := maps.Clone(certificate)
	maps.Copy(certificate, map[uint32][]byte{
		attrClass: number(classCertificate), attrCertificateType: number(0), attrValue: der, attrSubject: parsed.RawSubject, attrID: sha[:],
	})
	maps.Copy(trust, map[uint32][]byte{
		attrClass: number(classTrust), attrSHA1: sha[:], attrMD5: md[:], attrStepUp: {0}, attrServerAuth: number(trustedCA),
		attrClientAuth: number(mustVerify), attrCodeSigning: number(mustVerify), attrEmailProtection: number(mustVerify),
	})
	return []map[uint32][]byte{certificate, trust}
}
