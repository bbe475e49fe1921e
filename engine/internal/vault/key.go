// Package vault encrypts what the store must not hold in the clear, and hands secrets to the gateway one request at a time.
package vault

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"fmt"

	"example.com/space/engine"
)

// KeyBytes is the least material that a Key is made from.
const KeyBytes = 32

// sealVersion leads each ciphertext. Version 1 is AES-256-GCM: a random nonce, the text, and the tag.
const sealVersion = 1

// Key encrypts and decrypts stored values. It is kept outside the database.
type Key struct {
	aead    cipher.AEAD
	purpose string
}

// NewKey derives a Key from random bytes or text.
func NewKey(material []byte) (Key, error) {
	if len(material) < KeyBytes {
		return Key{}, fmt.Errorf("the vault key is too short: it needs %d random bytes, and has %d", KeyBytes, len(material))
	}
	derived, err := hkdf.Key(sha256.New, material, nil, "space vault", KeyBytes)
	if err != nil {
		return Key{}, err
	}
	block, err := aes.NewCipher(derived)
	if err != nil {
		return Key{}, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return Key{aead: aead}, err
}

// For returns a Key whose ciphertexts open only for the same purpose, so that one cannot be moved to another row.
func (k Key) For(purpose string) Key { return Key{aead: k.aead, purpose: purpose} }

func (k Key) associated() []byte { return append([]byte{sealVersion}, k.purpose...) }

// Seal encrypts and authenticates. The result is binary.
func (k Key) Seal(plain []byte) []byte {
	return k.aead.Seal([]byte{sealVersion}, nil, plain, k.associated())
}

// Open undoes Seal.
func (k Key) Open(sealed []byte) ([]byte, error) {
	if len(sealed) == 0 {
		return nil, engine.Errorf(engine.CodeFailedPrecondition, "the stored ciphertext is empty: restore the database from a backup")
	}
	if sealed[0] > sealVersion {
		return nil, engine.Errorf(engine.CodeFailedPrecondition,
			"the stored ciphertext has version %d, and this build reads up to version %d: upgrade space", sealed[0], sealVersion)
	}
	plain, err := k.aead.Open(nil, nil, sealed[1:], k.associated())
	if err != nil || sealed[0] != sealVersion {
		return nil, engine.Errorf(engine.CodeFailedPrecondition,
			"the vault key is not the one that this was encrypted with, or the database was altered: "+
				"restore the key (vault-key in the data folder, or SPACE_VAULT_KEY in a cluster)")
	}
	return plain, nil
}
