package provision

import (
	"bytes"
	"context"
	"path"
	"strconv"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/passwd"
)

// settingsFiles writes files that the image or its user may have made, or edited since. It changes neither kind.
type settingsFiles struct {
	*guest
	// last and written have the digest of each file as it was written, before and after this provisioning.
	last, written map[string]string
}

// offer reports whether provisioning has written the file, now or earlier. It creates no empty file.
func (f *settingsFiles) offer(ctx context.Context, target guestapi.FileTarget, content string) bool {
	return f.offerWithMode(ctx, target, content, 0)
}

func (f *settingsFiles) offerWithMode(ctx context.Context, target guestapi.FileTarget, content string, mode uint32) bool {
	before, known := f.last[target.Path]
	if known {
		f.written[target.Path] = before
	}
	if before == digest([]byte(content)) || !known && content == "" {
		return known
	}
	if !f.mayReplace(ctx, target.Path, before) {
		return false
	}
	if _, err := f.client.WriteFile(ctx, target, mode, bytes.NewReader([]byte(content))); f.check(ctx, err) != nil {
		return false
	}
	f.written[target.Path] = digest([]byte(content))
	return true
}

// mayReplace reports whether a file never existed, or is unchanged since provisioning wrote it.
func (g *guest) mayReplace(ctx context.Context, file, writtenDigest string) bool {
	info, err := g.stat(ctx, file)
	if writtenDigest == "" || err != nil || info.Type != engine.FileRegular {
		return writtenDigest == "" && missing(err)
	}
	content, err := g.read(ctx, file)
	return err == nil && digest(content) == writtenDigest
}

// home is a user's folder, for the tools that have no settings for the whole system.
type home guestapi.FileTarget

func (h home) file(name string) guestapi.FileTarget {
	return guestapi.FileTarget{Path: path.Join(h.Path, name), User: h.User, Journal: foldersPath}
}

// homesIn returns the homes of root and of the first few regular users in a passwd file.
func homesIn(accounts []byte) (homes []home) {
	const most = 4
	passwd.EachUser(accounts, func(user passwd.User) {
		if len(homes) < most && path.IsAbs(user.Home) && (user.Uid == 0 || user.Uid >= 1000 && user.Uid < 60000) {
			homes = append(homes, home{Path: user.Home, User: strconv.Itoa(user.Uid)})
		}
	})
	return homes
}
