package blob

import (
	"bytes"
	"context"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/minio/sio"
)

// An encrypted object is a version byte, a random salt, and a DARE 2.0 stream in AES-256-GCM. The stream's key is derived
// from the secret, the object's Key and the salt, so an object cannot be moved to another name. The stream's plaintext
// starts with the version too, since DARE would take an object that is cut off after the salt for an empty one.
const (
	encryptionVersion = 1
	saltBytes         = 32
	headerBytes       = 1 + saltBytes
	hashedNameBytes   = 16
)

// ErrDamaged marks an object that the store delivered whole, and that fails authentication.
var ErrDamaged = errors.New("the object was altered or cut short")

// Secret is what an installation's object keys and names are derived from. It is never kept in the store.
type Secret [32]byte

// SecretSource returns the secret. It is called for each operation.
type SecretSource func(context.Context) (Secret, error)

// NewSecret derives a Secret from the installation's vault key.
func NewSecret(vaultKey []byte) Secret { return Secret(derive(vaultKey, nil, "space shared store")) }

// Source is the SecretSource of a component that has the secret itself.
func (s Secret) Source(context.Context) (Secret, error) { return s, nil }

func derive(secret, salt []byte, purpose string) []byte {
	key, _ := hkdf.Key(sha256.New, secret, salt, purpose, len(Secret{})) // Only a far greater length fails.
	return key
}

// hashPath replaces all of a path's segments but the first by keyed hashes. Each hash covers the segments before it too.
func (s Secret) hashPath(path string) string {
	segments := strings.Split(path, "/")
	hashed := slices.Clone(segments)
	for i := 1; i < len(segments); i++ {
		if segments[i] != "" { // a prefix ends in a slash
			hashed[i] = hex.EncodeToString(derive(s[:], nil, "name "+strings.Join(segments[:i+1], "/"))[:hashedNameBytes])
		}
	}
	return strings.Join(hashed, "/")
}

func (s Secret) storedKey(key Key) Key { return Key(s.hashPath(string(key))) }

func (s Secret) cipher(key Key, salt []byte) sio.Config {
	return sio.Config{
		MinVersion: sio.Version20, MaxVersion: sio.Version20, CipherSuites: []byte{sio.AES_256_GCM},
		Key: derive(s[:], salt, boundName(key)),
	}
}

var layerKeys = regexp.MustCompile(`^captures/.+/layers/([0-9a-f]{64})$`)

// boundName is what an object's encryption ties it to. For a layer that is only its digest, which the reader checks, so
// the store can copy it to another capture without the secret.
func boundName(key Key) string {
	if match := layerKeys.FindStringSubmatch(string(key)); match != nil {
		return "layer " + match[1]
	}
	return "content " + string(key)
}

// plaintextKeys matches the keys under which a store may hold an object from before it was encrypted. Writing one there
// gains an attacker nothing: either the key is a digest that the reader checks, or no new object is given such a key.
var plaintextKeys = regexp.MustCompile(`^((rootfs|captures|volumes|bases)/(.+/)?[0-9a-f]{64}(\.ext4\.zst)?|stash/[^/]+/[0-9]+)$`)

// Encrypted is a Store that encrypts the objects that it puts in another, and hashes their names.
// It also reads and deletes the plaintext objects that the other holds from before.
type Encrypted struct {
	Store  Store
	Secret SecretSource
}

// Put implements Store.
func (e Encrypted) Put(ctx context.Context, key Key, content io.Reader, size int64) error {
	secret, err := e.Secret(ctx)
	if err != nil {
		return err
	}
	streamSize, err := sio.EncryptedSize(uint64(1 + size))
	if err != nil {
		return err
	}
	header := make([]byte, headerBytes)
	header[0] = encryptionVersion
	rand.Read(header[1:])
	source := &errorRecorder{content: content}
	stream, err := sio.EncryptReader(io.MultiReader(bytes.NewReader(header[:1]), source), secret.cipher(key, header[1:]))
	if err != nil {
		return err
	}
	object := io.MultiReader(bytes.NewReader(header), &cipherReader{stream: stream, source: source})
	return e.Store.Put(ctx, secret.storedKey(key), object, headerBytes+int64(streamSize))
}

// Get implements Store. Its reader returns only authenticated bytes, and fails with ErrDamaged at any others.
func (e Encrypted) Get(ctx context.Context, key Key) (io.ReadCloser, error) {
	secret, err := e.Secret(ctx)
	if err != nil {
		return nil, err
	}
	object, err := e.Store.Get(ctx, secret.storedKey(key))
	if errors.Is(err, fs.ErrNotExist) && plaintextKeys.MatchString(string(key)) {
		return e.Store.Get(ctx, key)
	} else if err != nil {
		return nil, err
	}
	content, err := secret.decrypt(key, object)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", secret.storedKey(key), err), object.Close())
	}
	return struct {
		io.Reader
		io.Closer
	}{content, object}, nil
}

func (s Secret) decrypt(key Key, object io.Reader) (io.Reader, error) {
	source := &errorRecorder{content: object}
	header := make([]byte, headerBytes)
	if _, err := io.ReadFull(source, header); err != nil {
		return nil, source.explain(err)
	}
	if header[0] != encryptionVersion {
		return nil, fmt.Errorf("%w, or needs a newer space: it has encryption format %d, and this build reads format %d",
			ErrDamaged, header[0], encryptionVersion)
	}
	stream, err := sio.DecryptReader(source, s.cipher(key, header[1:]))
	if err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(stream, header[:1]); err != nil {
		return nil, source.explain(err)
	}
	return &cipherReader{stream: stream, source: source}, nil
}

// Copy implements Store, for layers only.
func (e Encrypted) Copy(ctx context.Context, from, to Key) error {
	if boundName(from) != boundName(to) {
		return fmt.Errorf("%s could not be decrypted as %s: %w", from, to, errors.ErrUnsupported)
	}
	secret, err := e.Secret(ctx)
	if err != nil {
		return err
	}
	return e.Store.Copy(ctx, secret.storedKey(from), secret.storedKey(to))
}

// Stat implements Store. It does not find plaintext objects, so a caller that uploads what is missing encrypts them again.
func (e Encrypted) Stat(ctx context.Context, key Key) (int64, error) {
	secret, err := e.Secret(ctx)
	if err != nil {
		return 0, err
	}
	stored, err := e.Store.Stat(ctx, secret.storedKey(key))
	if err != nil {
		return 0, err
	}
	size, err := sio.DecryptedSize(uint64(max(stored-headerBytes, 0)))
	if err != nil || size == 0 {
		return 0, fmt.Errorf("%s is cut short: %w", secret.storedKey(key), fs.ErrNotExist)
	}
	return int64(size) - 1, nil
}

// Delete implements Store.
func (e Encrypted) Delete(ctx context.Context, key Key) error {
	secret, err := e.Secret(ctx)
	if err != nil {
		return err
	}
	return errors.Join(e.Store.Delete(ctx, secret.storedKey(key)), e.Store.Delete(ctx, key))
}

// List implements Store.
func (e Encrypted) List(ctx context.Context, prefix Prefix) ([]Key, error) {
	secret, err := e.secretFor(ctx, prefix)
	if err != nil {
		return nil, err
	}
	encrypted, err := e.Store.List(ctx, Prefix(secret.hashPath(string(prefix))))
	plain, plainErr := e.Store.List(ctx, prefix)
	return slices.Compact(slices.Sorted(slices.Values(append(encrypted, plain...)))), errors.Join(err, plainErr)
}

// DeletePrefix implements Store.
func (e Encrypted) DeletePrefix(ctx context.Context, prefix Prefix, keep ...Key) error {
	secret, err := e.secretFor(ctx, prefix)
	if err != nil {
		return err
	}
	var stored []Key
	for _, key := range keep {
		stored = append(stored, secret.storedKey(key))
	}
	return errors.Join(
		e.Store.DeletePrefix(ctx, Prefix(secret.hashPath(string(prefix))), stored...), e.Store.DeletePrefix(ctx, prefix, stored...))
}

// secretFor checks a prefix first, since hashing would hide what is wrong with it.
func (e Encrypted) secretFor(ctx context.Context, prefix Prefix) (Secret, error) {
	if err := prefix.Validate(); err != nil {
		return Secret{}, err
	}
	return e.Secret(ctx)
}

// cipherReader reads one of sio's streams. Those take io.ErrUnexpectedEOF from their source for its end, and must not be
// read after their own.
type cipherReader struct {
	stream io.Reader
	source *errorRecorder
	ended  error
}

func (c *cipherReader) Read(buffer []byte) (n int, err error) {
	if c.ended != nil {
		return 0, c.ended
	}
	n, c.ended = c.stream.Read(buffer)
	if c.source.failure != nil || c.ended != nil && c.ended != io.EOF { //nolint:errorlint // a wrapped EOF is not a clean end
		n, c.ended = 0, c.source.explain(c.ended)
	}
	return n, c.ended
}

// explain distinguishes a failed read, which can be retried, from damaged content.
func (f *errorRecorder) explain(err error) error {
	if f.failure != nil {
		return f.failure
	}
	return fmt.Errorf("%w: %s", ErrDamaged, err.Error())
}
