package steps

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"

	"example.com/space/engine"
	"example.com/space/engine/internal/dockerfile"
	"example.com/space/engine/internal/tree"
	"example.com/space/engine/internal/worker/delta"
)

// keyFormat must change whenever a step with the same inputs would produce a different result.
const keyFormat = 1

// key is the hash of everything that a step's result depends on.
type key string

// cacheOwner is the user whose user-scoped secret the build has, or "". Another user's build could have left any code in
// a cached step or a cache mount, and must not get what was fetched with the secret, so each owner has separate keys.
func (b *build) cacheOwner() engine.UserName {
	for _, secret := range b.Secrets {
		if secret.Owner != "" {
			return secret.Owner
		}
	}
	return ""
}

// mountsKeys returns the key of the image that holds each stage's cache mounts. One VM at a time has an image, so
// stages get separate ones unless they share a cache, or one starts from the other. The first is the same in every
// Dockerfile. If two builds run at once, the one that ends last wins.
func (b *build) mountsKeys() []key {
	group, firstUser := make([]int, len(b.stages)), map[string]int{}
	join := func(stage, other int) {
		from, to := group[stage], group[other]
		for i := range group[:stage+1] {
			if group[i] == from {
				group[i] = to
			}
		}
	}
	var ids []string
	for i, stage := range b.stages {
		if group[i] = i; stage.Parent != dockerfile.NoStage {
			join(i, int(stage.Parent))
		}
		for _, step := range stage.Steps {
			for _, mount := range step.Mounts() {
				if other, shared := firstUser[mount.ID]; mount.Kind == dockerfile.MountCache && shared {
					join(i, other)
				} else if mount.Kind == dockerfile.MountCache {
					firstUser[mount.ID], ids = i, append(ids, mount.ID)
				}
			}
		}
	}
	keys := make([]key, len(b.stages))
	for i := range keys {
		switch first := slices.IndexFunc(ids, func(id string) bool { return group[firstUser[id]] == group[i] }); {
		case first > 0:
			keys[i] = inputs{Owner: b.cacheOwner(), CacheMount: ids[first]}.key()
		case b.cacheOwner() != "":
			keys[i] = inputs{Owner: b.cacheOwner()}.key()
		default:
			keys[i] = "mounts"
		}
	}
	return keys
}

// LayerID identifies a layer. A step's id is random, since running the step again may produce different files.
type LayerID string

func newLayerID() LayerID { return LayerID(rand.Text()) }

// inputs is the data that is hashed into a key.
type inputs struct {
	Format int
	// DiskMiB is here because an image grows to the disk of its build, and never shrinks.
	DiskMiB int
	Image   engine.Digest
	Parent  LayerID
	Run     *dockerfile.Run
	Copies  []dockerfile.Copy
	MakeDir *dockerfile.MakeDir
	// Content has a digest for each read of the context, and for each download without a checksum.
	Content []engine.Digest
	Stages  []LayerID
	Owner   engine.UserName `json:",omitempty"`
	// Policy is set if the gateway denied one of the step's connections, since another policy could give another
	// result.
	Policy *engine.NetworkPolicy `json:",omitempty"`

	// Answer is the output of a probe.
	Answer string `json:",omitempty"`
	// CacheMount is the first cache in an image of cache mounts.
	CacheMount string `json:",omitempty"`
	// Imported is the difference from Parent of a result in an imported cache.
	Imported *delta.Image `json:",omitempty"`
}

func (in inputs) key() key {
	in.Format = keyFormat
	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode(in) // neither these types nor a hash can fail
	return key(hex.EncodeToString(sum.Sum(nil)))
}

// keyPair is a step's key in the worker's cache, and in exported caches. They differ after an imported step.
type keyPair struct{ local, portable key }

func (b *build) keysAt(at position, parent layer, downloads []engine.Digest, policy *engine.NetworkPolicy) keyPair {
	keyBy := func(idOf func(layer) LayerID) key {
		in := b.inputsAt(at, parent, idOf)
		in.Content, in.Policy = append(in.Content, downloads...), policy
		return in.key()
	}
	return keyPair{local: keyBy(layer.localID), portable: keyBy(layer.portableID)}
}

// inputsAt leaves out what does not affect a step's result: its position in the Dockerfile, and the proxy arguments.
func (b *build) inputsAt(at position, parent layer, idOf func(layer) LayerID) inputs {
	step := b.step(at)
	in := inputs{DiskMiB: b.Size.DiskMiB, Parent: idOf(parent), MakeDir: step.MakeDir, Content: slices.Clone(b.content[at])}
	withoutIndex := func(from dockerfile.StageIndex) dockerfile.StageIndex {
		if from == dockerfile.NoStage {
			return from
		}
		in.Stages = append(in.Stages, idOf(b.runs[from].result))
		return 0
	}
	for _, part := range step.Copies {
		part.From = withoutIndex(part.From)
		in.Copies = append(in.Copies, part)
	}
	if step.Run != nil {
		run := *step.Run
		run.Proxies, run.InheritedUser, run.Mounts = nil, false, nil
		for _, mount := range step.Run.Mounts {
			mount.From = withoutIndex(mount.From)
			run.Mounts = append(run.Mounts, mount)
		}
		in.Run, in.Owner = &run, b.cacheOwner()
	}
	return in
}

// digestOfRead covers the names, modes and content of what a copy takes from the context, and not their times.
func digestOfRead(context fs.FS, read tree.Copy) (engine.Digest, error) {
	if context == nil {
		return "", engine.Errorf(engine.CodeInvalidRequest,
			"%q is read from the context, and this build has none: name a folder to build from", read.Sources[0])
	}
	names, err := tree.Pick(context, read)
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	for _, name := range names {
		info, err := fs.Lstat(context, name)
		if err != nil {
			return "", err
		}
		var content string
		if info.Mode().IsRegular() {
			digest, known := info.Sys().(engine.Digest)
			if !known {
				return "", fmt.Errorf("the context has no digest for %q", name)
			}
			content = string(digest)
		} else if info.Mode()&fs.ModeSymlink != 0 {
			if content, err = fs.ReadLink(context, name); err != nil {
				return "", err
			}
		}
		fmt.Fprintf(sum, "%q %o %q\n", name, uint32(info.Mode()), content)
	}
	return engine.DigestFromSum(sum.Sum(nil)), nil
}
