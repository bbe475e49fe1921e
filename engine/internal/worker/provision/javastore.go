package provision

import (
	"context"
	"crypto/sha1"
	"encoding/binary"
	"encoding/pem"
	"slices"
	"time"
)

// javaStorePath is where Debian's and Alpine's JDKs keep their CAs. Env points every other JDK there, since one that is
// unpacked later knows only the list that it came with.
const javaStorePath = "/etc/ssl/certs/java/cacerts"

// writeJavaStore writes Java's trust store, and returns its digest. It leaves alone a store that it did not write.
func writeJavaStore(ctx context.Context, g *guest, bundle []byte, lastWritten string) string {
	if present, err := g.read(ctx, javaStorePath); !missing(err) && digest(present) != lastWritten {
		return ""
	}
	store := javaStore(bundle)
	if g.write(ctx, asRoot(javaStorePath), store) != nil {
		return lastWritten
	}
	return digest(store)
}

// javaStore turns a PEM bundle into a JKS file with Java's usual password.
func javaStore(bundle []byte) []byte {
	const magic, version, trustedCertificate = 0xfeedfeed, 2, 2
	const salt = "\x00c\x00h\x00a\x00n\x00g\x00e\x00i\x00t" + "Mighty Aphrodite"
	order := binary.BigEndian
	text := func(s string) []byte { return append(order.AppendUint16(nil, uint16(len(s))), s...) }
	number := func(n uint32) []byte { return order.AppendUint32(nil, n) }
	created := order.AppendUint64(nil, uint64(time.Now().UnixMilli()))
	var entries [][]byte
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			entries = append(entries, slices.Concat(number(trustedCertificate), text("space-"+digest(block.Bytes)[:16]), created,
				text("X.509"), number(uint32(len(block.Bytes))), block.Bytes))
		}
	}
	store := slices.Concat(number(magic), number(version), number(uint32(len(entries))), slices.Concat(entries...))
	sum := sha1.Sum(append([]byte(salt), store...))
	return append(store, sum[:]...)
}
