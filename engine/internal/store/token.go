package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"time"

	"github.com/google/uuid"

	"example.com/space/engine"
	"example.com/space/engine/internal/service/problem"
)

// secretPrefix lets people and scanners recognize a token that has leaked.
const secretPrefix = "space_"

// Token is a token with the fields that the API does not show.
type Token struct {
	engine.Token
	OrgID OrgID
	// RequestRate is its organization's limit, or zero.
	RequestRate int
}

// Owner is a user of an organization. As a filter, its zero fields select all.
type Owner struct {
	Org  engine.OrgName
	User engine.UserName
}

// hashOf needs neither salt nor stretching: a secret has 128 random bits.
func hashOf(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// IssueToken makes a token, and its organization and user if they are new. Only its hash is kept.
func (s *Store) IssueToken(ctx context.Context, owner Owner, name string, expires *time.Time) (engine.IssuedToken, error) {
	token := engine.IssuedToken{
		Token:  engine.Token{ID: engine.NewTokenID(), Org: owner.Org, User: owner.User, Name: name},
		Secret: secretPrefix + rand.Text(),
	}
	var expiry *micros
	if expires != nil {
		expiry = new(microsOf(*expires))
	}
	err := s.write(ctx, s.durable, func(t *transaction) error {
		org, err := t.enroll(owner)
		if err != nil {
			return err
		}
		token.CreatedAt, token.ExpiresAt = t.now.time(), expiry.optionalTime()
		return t.exec(`INSERT INTO tokens (id, hash, org_id, user_name, name, created_at, expires_at) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
			token.ID, hashOf(token.Secret), org, owner.User, name, t.now, expiry)
	})
	return token, err
}

func (t *transaction) enroll(owner Owner) (org OrgID, err error) {
	err = t.exec(`INSERT INTO organizations (id, name) VALUES ($1, $2) ON CONFLICT DO NOTHING`, "org_"+uuid.NewString(), owner.Org)
	if err != nil {
		return "", err
	}
	if err := t.row(`SELECT id FROM organizations WHERE name = $1`, owner.Org).Scan(&org); err != nil {
		return "", err
	}
	return org, t.exec(`INSERT INTO users (org_id, name) VALUES ($1, $2) ON CONFLICT DO NOTHING`, org, owner.User)
}

const selectTokens = `SELECT t.id, org_id, o.name, user_name, t.name, created_at, expires_at, COALESCE(max_request_rate, 0)
	FROM tokens t JOIN organizations o ON o.id = org_id`

func scanToken(row scanner) (Token, error) {
	var token Token
	var created micros
	var expires *micros
	err := row.Scan(&token.ID, &token.OrgID, &token.Org, &token.User, &token.Name, &created, &expires, &token.RequestRate)
	token.CreatedAt, token.ExpiresAt = created.time(), expires.optionalTime()
	return token, err
}

// TokenBySecret finds a token, expired or not. One that is unknown or revoked is CodeUnauthorized.
func (s *Store) TokenBySecret(ctx context.Context, secret string) (Token, error) {
	return oneToken(s.row(ctx, selectTokens+` WHERE hash = $1`, hashOf(secret)))
}

// TokenByID finds a token by its id, with the same errors as TokenBySecret.
func (s *Store) TokenByID(ctx context.Context, id engine.TokenID) (Token, error) {
	return oneToken(s.row(ctx, selectTokens+` WHERE t.id = $1`, id))
}

func oneToken(row scanner) (Token, error) {
	token, err := scanToken(row)
	if errors.Is(err, sql.ErrNoRows) {
		return Token{}, problem.UnknownToken()
	}
	return token, err
}

// Tokens lists the owner's tokens, oldest first, starting after the given one.
func (s *Store) Tokens(ctx context.Context, owner Owner, after engine.TokenID, limit int) ([]engine.Token, error) {
	scan := func(row scanner) (engine.Token, error) {
		token, err := scanToken(row)
		return token.Token, err
	}
	return list(ctx, s, scan, selectTokens+` WHERE $1 IN ('', o.name) AND $2 IN ('', user_name) AND t.id > $3 ORDER BY t.id LIMIT $4`,
		owner.Org, owner.User, after, limit)
}

// RevokeToken forgets one of the owner's tokens.
func (s *Store) RevokeToken(ctx context.Context, owner Owner, id engine.TokenID) error {
	return s.write(ctx, s.durable, func(t *transaction) error {
		t.announce(TopicTokens)
		revoked, err := t.affect(`
			DELETE FROM tokens WHERE id = $1 AND $2 IN ('', user_name) AND org_id IN (SELECT id FROM organizations WHERE $3 IN ('', name))`,
			id, owner.User, owner.Org)
		if err == nil && revoked == 0 {
			return problem.NoSuchToken(id)
		}
		return err
	})
}
