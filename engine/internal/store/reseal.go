package store

import (
	"cmp"
	"context"
	"encoding/base64"
)

// ResealAll replaces every ciphertext by what one of the functions returns for it, in one commit.
// It leaves one that was replaced meanwhile.
func (s *Store) ResealAll(ctx context.Context, secret func(Secret) []byte, other func(sealed []byte) ([]byte, error)) error {
	return s.write(ctx, s.durable, func(t *transaction) error {
		err := s.exclude(t, resealLock)
		if err != nil {
			return err
		}
		secrets, err := collect(t, scanSecret, `SELECT `+secretColumns+` FROM secrets`)
		for i := 0; err == nil && i < len(secrets); i++ {
			err = t.exec(`UPDATE secrets SET sealed = $5 WHERE `+isSecret+` AND sealed = $6`,
				secrets[i].Ref().args(asJSON(new(secret(secrets[i]))), asJSON(&secrets[i].Sealed))...)
		}
		return cmp.Or(err, t.resealRow("egress", other), t.resealRow("store_secret", other))
	})
}

// resealRow changes a table that has at most one row.
func (t *transaction) resealRow(table string, reseal func([]byte) ([]byte, error)) error {
	sealed, err := scanSealed(t.row(`UPDATE ` + table + ` SET id = 1 RETURNING sealed`)) // The write takes the row's lock.
	if err == nil {
		sealed, err = reseal(sealed)
	}
	if err != nil {
		return ifNoRows(err, nil)
	}
	return t.exec(`UPDATE `+table+` SET sealed = $1`, base64.StdEncoding.EncodeToString(sealed))
}

func scanSealed(row scanner) ([]byte, error) {
	text, err := scanOne[string](row)
	if err != nil {
		return nil, err
	}
	return base64.StdEncoding.DecodeString(text)
}

// KeepStoreSecret records the shared store's secret, unless one is recorded already.
func (s *Store) KeepStoreSecret(ctx context.Context, sealed []byte) error {
	return s.write(ctx, s.durable,
		statement(`INSERT INTO store_secret (id, sealed) VALUES (1, $1) ON CONFLICT DO NOTHING`, base64.StdEncoding.EncodeToString(sealed)))
}

// StoreSecret returns what KeepStoreSecret recorded, or nil.
func (s *Store) StoreSecret(ctx context.Context) ([]byte, error) {
	sealed, err := scanSealed(s.row(ctx, `SELECT sealed FROM store_secret`))
	return sealed, ifNoRows(err, nil)
}
