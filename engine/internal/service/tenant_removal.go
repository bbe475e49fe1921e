package service

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strconv"

	"example.com/space/engine"
	"example.com/space/engine/internal/crashpoint"
	"example.com/space/engine/internal/store"
)

// org returns the id of an organization, if the caller is the administrator.
func (s *Tenants) org(ctx context.Context, caller Caller, name engine.OrgName, action string) (store.OrgID, error) {
	_, err := engine.ParseOrgName(string(name))
	if err := cmp.Or(caller.RequireAdmin(action), err); err != nil {
		return "", err
	}
	return s.Store.OrgID(ctx, name)
}

// Users lists an organization's users.
func (s *Tenants) Users(ctx context.Context, caller Caller, page Page, name engine.OrgName) (engine.Page[engine.User], error) {
	org, orgErr := s.org(ctx, caller, name, "list users")
	after, err := parseCursor(page, engine.ParseUserName)
	if err := cmp.Or(orgErr, err); err != nil {
		return engine.Page[engine.User]{}, err
	}
	users, err := s.Store.Users(ctx, org, after, page.size()+1)
	return pageOf(page, users, func(last engine.User) string { return string(last.Name) }), err
}

// RemoveUser revokes a user's tokens and deletes their secrets. Their sandboxes stay with the organization.
func (s *Tenants) RemoveUser(ctx context.Context, caller Caller, name engine.OrgName, user engine.UserName) (Acknowledgement, error) {
	org, orgErr := s.org(ctx, caller, name, "remove a user")
	_, err := engine.ParseUserName(string(user))
	if err := cmp.Or(orgErr, err); err != nil {
		return Acknowledgement{}, err
	}
	if org == store.DefaultOrg && user == engine.DefaultUser {
		return Acknowledgement{}, engine.Errorf(engine.CodeFailedPrecondition, "that user is the administrator, and cannot be removed")
	}
	secrets, err := s.Store.RemoveUser(ctx, org, user)
	for _, ref := range secrets {
		ref.User = "" // their sandboxes have another creator now
		err = cmp.Or(err, s.all.Secrets.push(ctx, ref))
	}
	return Acknowledgement{OK: true}, err
}

// RemoveOrg deletes an organization, and with force all that it has. If it fails midway, a repeat continues.
func (s *Tenants) RemoveOrg(ctx context.Context, caller Caller, name engine.OrgName, force bool) (Acknowledgement, error) {
	org, err := s.org(ctx, caller, name, "remove an organization")
	if err != nil {
		return Acknowledgement{}, err
	}
	switch has, err := s.Store.Holdings(ctx, org); {
	case err != nil:
		return Acknowledgement{}, err
	case org == store.DefaultOrg:
		return Acknowledgement{}, engine.Errorf(engine.CodeFailedPrecondition, "that is the administrator's organization, and cannot be removed")
	case has != store.Holdings{} && !force:
		return Acknowledgement{}, engine.Errorf(engine.CodeFailedPrecondition,
			"organization %[1]s is not empty (%[2]s): `space org rm %[1]s --force` deletes all of that", name, has)
	}
	member := Caller{Org: org, Owner: store.Owner{Org: name}}
	for i, step := range []func(context.Context, Caller) error{s.closeOrg, s.cancelBuilds, s.deleteSandboxes, s.deleteStorage} {
		if err := step(ctx, member); err != nil {
			return Acknowledgement{}, err
		}
		crashpoint.At("organization removed up to step " + strconv.Itoa(i))
	}
	return Acknowledgement{OK: true}, s.Store.RemoveOrg(ctx, org)
}

func (s *Tenants) closeOrg(ctx context.Context, member Caller) error {
	return s.Store.CloseOrg(ctx, member.Org)
}

func (s *Tenants) cancelBuilds(ctx context.Context, member Caller) error {
	builds, err := All(ctx, member, s.all.Builds.List)
	for _, build := range builds {
		if err == nil && !build.State.Done() {
			_, err = s.all.Builds.Cancel(ctx, member, build.ID)
		}
	}
	return err
}

func (s *Tenants) deleteSandboxes(ctx context.Context, member Caller) error {
	sandboxes, err := s.Store.Sandboxes(ctx, member.Org, store.SandboxQuery{Limit: math.MaxInt32})
	var deletes []engine.OperationRef
	for _, sandbox := range sandboxes {
		operation, queueErr := s.Store.QueueDelete(ctx, engine.NewOperationID(), member.Org, sandbox.ID)
		if queueErr == nil {
			deletes = append(deletes, engine.OperationRef{OperationID: operation.ID, SandboxID: sandbox.ID})
		} else if engine.CodeOf(queueErr) != engine.CodeNotFound {
			err = cmp.Or(err, queueErr)
		}
	}
	for _, ref := range deletes {
		err = cmp.Or(err, s.all.Operations.Wait(ctx, member, ref))
	}
	return err
}

func (s *Tenants) deleteStorage(ctx context.Context, member Caller) error {
	volumes, err := s.Store.Volumes(ctx, member.Org, store.VolumeQuery{Limit: store.MaxVolumesPerOrg})
	for _, volume := range volumes {
		err = errors.Join(err, s.Store.DeleteVolume(ctx, member.Org, volume.ID))
	}
	if err == nil {
		_, err = s.all.Templates.Prune(ctx, member, &engine.Prune{All: true}, Key{})
	}
	return err
}
