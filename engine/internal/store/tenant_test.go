package store

import (
	"fmt"
	"strings"
	"testing"

	"example.com/space/engine"
)

func TestRacingCreatesStayWithinTheQuota(t *testing.T) {
	s := open(t)
	for allowed := 3; allowed <= 15; allowed += 3 {
		check(t, s.SetQuota(t.Context(), engine.DefaultOrg, engine.Quota{MaxSandboxes: &allowed}))
		codes := tally(race(16, func(int) error {
			_, err := s.CreateSandbox(t.Context(), engine.NewOperationID(), newSandbox(""))
			return err
		}))
		equal(t, fmt.Sprint(codes), "map[:3 quota_exceeded:13]")
	}
}

func TestRacingTokensMakeOneOrganizationAndKeepNoSecret(t *testing.T) {
	s, ctx := open(t), t.Context()
	tokens := make([]engine.IssuedToken, 8)
	for _, err := range race(len(tokens), func(i int) (err error) { tokens[i], err = s.IssueToken(ctx, Owner{"acme", "ada"}, "", nil); return err }) {
		check(t, err)
	}
	orgs, err := s.Orgs(ctx, OrgQuery{Limit: 9})
	check(t, err)
	equal(t, len(orgs), 2)
	equal(t, orgs[0], engine.Org{Name: "acme", Users: 1})
	for _, token := range tokens {
		var row string
		check(t, s.row(ctx, `SELECT hash || name FROM tokens WHERE id = $1`, token.ID).Scan(&row))
		equal(t, strings.Contains(row, strings.TrimPrefix(token.Secret, secretPrefix)), false)
		found, err := s.TokenBySecret(ctx, token.Secret)
		check(t, err)
		equal(t, found.Token, token.Token)
	}
}

func TestRacingChangesLeaveOneDeletionPending(t *testing.T) {
	s, ctx := open(t), t.Context()
	for range 10 {
		created := create(t, s, "")
		codes := tally(race(9, func(i int) (err error) {
			switch i % 3 {
			case 0:
				_, err = s.Queue(ctx, Request{
					ID: engine.NewOperationID(), Kind: engine.OpRestartSandbox, Org: DefaultOrg, Sandbox: created.Sandbox,
				})
			case 1:
				_, err = s.QueueDelete(ctx, engine.NewOperationID(), DefaultOrg, created.Sandbox)
			default:
				err = s.Finish(ctx, created, succeeded(engine.StateRunning))
			}
			return err
		}))
		equal(t, codes[""]+codes[engine.CodeConflict], 9)
		pending, err := s.PendingOperations(ctx)
		check(t, err)
		equal(t, len(pending), 1)
		equal(t, pending[0].Kind, engine.OpDeleteSandbox)
		check(t, s.Finish(ctx, pending[0], succeeded(engine.StateDeleted)))
	}
}
