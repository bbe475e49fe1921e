package githistory

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed" // the script
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

//go:embed receive.sh
var receiveScript string

// Sent says what became of the sandbox's HEAD when the host's commits went in.
type Sent string

// The results of Send.
const (
	SentNothing Sent = ""
	// SentRefs is for new refs, with a HEAD that had no reason to move.
	SentRefs  Sent = "refs"
	SentMoved Sent = "moved"
	// SentMerged is for a merge commit that joins the host's commits and the sandbox's.
	SentMerged Sent = "merged"
	// SentDiverged is for commits that are only on the sandbox's remote branches host/NAME.
	SentDiverged Sent = "diverged"
)

// state is the content of hostFile.
func (r *Repository) state(ctx context.Context) (string, error) {
	head, err := r.commitOf(ctx, "HEAD")
	if err != nil {
		return "", err
	}
	refs, err := r.git.text(ctx, "for-each-ref", "--format=%(HEAD)%(refname) %(objectname)", "refs/heads", "refs/tags", "refs/remotes")
	branch := "HEAD"
	for _, line := range records(refs, "\n") {
		if line[0] == '*' {
			branch, _, _ = strings.Cut(line[1:], " ")
		}
	}
	return fmt.Sprintf("%s %s %x", cmp.Or(head, "none"), branch, sha256.Sum256([]byte(refs))), err
}

// Send brings the host's new commits into the sandbox, once its files are there. It changes no file of the work tree.
// upload unpacks a tar in the sandbox's copy of the repository's folder. omitted is as in WriteTar.
func (r *Repository) Send(ctx context.Context, guest Guest, upload func(func(*tar.Writer) error) error, omitted func(string) bool) (Sent, error) {
	const readState = withGit + "echo $(cat .git/" + hostFile + " 2>/dev/null); cat .git/" + sentFile + " 2>/dev/null || :"
	answer, err := ask(ctx, guest, readState)
	if err != nil || answer == "" {
		return SentNothing, err
	}
	earlier, sent, _ := strings.Cut(answer, "\n")
	state, err := r.state(ctx)
	if err != nil || state == earlier {
		return SentNothing, err
	}
	known, err := commitsAmong(ctx, r.git, slices.DeleteFunc(records(sent, "\n"), func(id string) bool { return !objectID().MatchString(id) }))
	if err != nil {
		return SentNothing, err
	}
	e, err := r.export(ctx, known)
	if err != nil {
		return SentNothing, err
	}
	defer e.Close()
	if err := errors.Join(e.omit(ctx, omitted), e.stageForReceipt()); err != nil {
		return SentNothing, err
	}
	err = upload(func(archive *tar.Writer) error {
		return errors.Join(e.addFiles(archive, ".", ".git/objects/pack"), e.addFiles(archive, ".", ".git/"+incomingDir))
	})
	if err != nil {
		return SentNothing, err
	}
	answer, err = ask(ctx, guest, receiveScript)
	if result := Sent(strings.TrimSpace(answer)); err == nil && slices.Contains([]Sent{SentRefs, SentMoved, SentMerged, SentDiverged}, result) {
		return result, nil
	}
	return SentNothing, cmp.Or(err, errors.New("git in the sandbox gave an unknown answer"))
}

// incomingDir is where receiveScript finds its input.
const incomingDir = "space-incoming"

func (e *Export) stageForReceipt() error {
	promisor := ""
	if config, err := os.ReadFile(e.path("config")); err == nil && strings.Contains(string(config), withheldRemote) {
		promisor = withheldRemote
	}
	err := errors.Join(e.write(incomingDir+"/hidden", joined(e.hidden, "\x00")), e.write(incomingDir+"/promisor", promisor))
	for _, name := range []string{"packed-refs", hostFile, sentFile, sentTagsFile} {
		err = errors.Join(err, os.Rename(e.path(name), e.path(incomingDir, name)))
	}
	return err
}
