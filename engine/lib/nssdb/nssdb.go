// Package nssdb writes the certificate database of NSS, the TLS library of Chromium and Firefox.
package nssdb

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/x509"
	"database/sql"
	"encoding/asn1"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	_ "modernc.org/sqlite" // the database's format
)

// The PKCS #11 attributes of a certificate and of its trust, and their values.
const (
	attrClass, attrToken, attrPrivate, attrLabel, attrValue              = 0x0, 0x1, 0x2, 0x3, 0x11
	attrCertificateType, attrIssuer, attrSerial, attrSubject, attrID     = 0x80, 0x81, 0x82, 0x101, 0x102
	attrModifiable, attrStepUp, attrSHA1, attrMD5                        = 0x170, 0xce536360, 0xce5363b4, 0xce5363b5
	attrServerAuth, attrClientAuth, attrCodeSigning, attrEmailProtection = 0xce536358, 0xce536359, 0xce53635a, 0xce53635b

	classCertificate, classTrust, trustedCA, mustVerify = 1, 0xce534353, 0xce534352, 0xce534353
)

// columnRuns has the first and last of each run of the attributes that NSS expects a column for.
var columnRuns = [][2]uint32{
	{0x0, 0x3}, {0x10, 0x12}, {0x80, 0x8b}, {0x90, 0x90}, {0x100, 0x10c}, {0x110, 0x111}, {0x120, 0x129}, {0x130, 0x134}, {0x160, 0x166},
	{0x170, 0x170}, {0x180, 0x181}, {0x200, 0x202}, {0x210, 0x210}, {0x300, 0x302}, {0x400, 0x406}, {0x480, 0x482}, {0x500, 0x503},
	{0x40000211, 0x40000212}, {0x80000001, 0x80000001}, {0xce534351, 0xce534358}, {0xce534364, 0xce534369}, {0xce534373, 0xce534374},
	{0xce536351, 0xce536360}, {0xce5363b4, 0xce5363b5}, {0xd5a0db00, 0xd5a0db00},
}

// Trusting returns a cert9.db that trusts each certificate of a PEM bundle to sign for servers.
func Trusting(bundle string) (content []byte, err error) {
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
	if err := errors.Join(fill(db, []byte(bundle)), db.Close()); err != nil {
		return nil, err
	}
	return os.ReadFile(file)
}

func fill(db *sql.DB, bundle []byte) error {
	var script strings.Builder
	script.WriteString("CREATE TABLE nssPublic (id PRIMARY KEY UNIQUE ON CONFLICT ABORT")
	for _, run := range columnRuns {
		for attribute := run[0]; attribute <= run[1]; attribute++ {
			fmt.Fprintf(&script, ", a%x", attribute)
		}
	}
	script.WriteString(");\n")
	id := 0
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		for _, object := range objectsOf(block.Bytes) {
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

// objectsOf returns a certificate and the record of its trust, or nothing if it is malformed.
func objectsOf(der []byte) []map[uint32][]byte {
	parsed, err := x509.ParseCertificate(der)
	if err != nil {
		return nil
	}
	number := func(n uint32) []byte { return binary.BigEndian.AppendUint32(nil, n) }
	serial, _ := asn1.Marshal(parsed.SerialNumber) // an integer always encodes
	sha, md := sha1.Sum(der), md5.Sum(der)
	certificate := map[uint32][]byte{
		attrToken: {1}, attrPrivate: {0}, attrModifiable: {1}, attrLabel: fmt.Appendf(nil, "space-%x", sha[:8]),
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
