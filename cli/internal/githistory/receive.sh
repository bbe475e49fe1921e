# shellcheck shell=sh
# Runs in the sandbox, once the host's new objects are there. It moves refs and the index, and prints one of send.go's results.
set -eu
export GIT_DIR=.git
incoming=.git/space-incoming
read -r new new_branch _ <$incoming/space-host
old=none old_branch=none
[ ! -e .git/space-host ] || read -r old old_branch _ <.git/space-host
[ ! -s $incoming/promisor ] || git config extensions.partialClone "$(cat $incoming/promisor)"
own=$(git rev-parse --quiet --verify HEAD || echo none)
own_branch=$(git symbolic-ref --quiet HEAD || echo HEAD)
came_from_host() { grep -qx "$1" .git/space-sent; }
reaches() { git merge-base --is-ancestor "$1" "$2" 2>/dev/null; }
if [ "$old" = none ] && came_from_host "$own"; then
	old=$own old_branch=$own_branch
fi

# Each of the host's branches is host/NAME. One of the same name follows it, unless the sandbox has moved that or is on it.
git for-each-ref --format='%(objectname) %(refname) own' refs/heads refs/tags |
	cat .git/space-sent - $incoming/packed-refs | awk -v head="$own_branch" '
	NF == 1 { sent[$1] = 1; next }
	NF == 3 { own[$2] = $1; next }
	$2 ~ /^refs\/heads\// { print "update refs/remotes/host/" substr($2, 12), $1 }
	$2 ~ /^refs\/remotes\/host\// || $2 == head { next }
	!($2 in own) || own[$2] in sent && $2 ~ /^refs\/heads\// { print "update", $2, $1 }' >$incoming/updates
# One name that clashes with the sandbox's must not hold the others back.
git update-ref --stdin <$incoming/updates 2>/dev/null || while read -r _ ref commit; do
	git update-ref "$ref" "$commit" 2>/dev/null || :
done <$incoming/updates

# move_index keeps what is staged, unless the new commit changes the same files.
move_index() {
	git read-tree -m -i "$own" "$1" 2>/dev/null || git read-tree --reset "$1"
	git update-index --skip-worktree -z --stdin <$incoming/hidden 2>/dev/null || :
}

result=diverged
if [ "$new" = none ] || [ "$new $new_branch" = "$old $old_branch" ]; then
	result=refs
elif [ -e .git/MERGE_HEAD ] || [ -d .git/rebase-merge ] || [ -d .git/rebase-apply ]; then
	:
elif [ "$own" = none ] || [ "$own" = "$old" ] || reaches "$own" "$new"; then
	move_index "$new"
	# A branch that the sandbox chose for itself stays checked out.
	if [ "$own_branch" = "$old_branch" ] && [ "$new_branch" = HEAD ]; then
		git update-ref --no-deref HEAD "$own"
	elif [ "$own_branch" = "$old_branch" ] && { ! tip=$(git rev-parse --quiet --verify "$new_branch") || reaches "$tip" "$new"; }; then
		git symbolic-ref HEAD "$new_branch"
	fi
	git update-ref -m 'space sync' HEAD "$new"
	result=moved
elif reaches "$new" "$own"; then
	result=refs
elif reaches "$old" "$new" && tree=$(git merge-tree --write-tree "$own" "$new" 2>/dev/null); then
	git var GIT_COMMITTER_IDENT >/dev/null 2>&1 ||
		export GIT_AUTHOR_NAME=space GIT_COMMITTER_NAME=space GIT_AUTHOR_EMAIL=space@localhost GIT_COMMITTER_EMAIL=space@localhost
	merge=$(git commit-tree -p "$own" -p "$new" -m "Merge the host's ${new_branch#refs/heads/}" "$tree")
	move_index "$merge"
	git update-ref -m 'space sync' HEAD "$merge" "$own"
	result=merged
fi

sort -u .git/space-sent $incoming/space-sent >$incoming/all
cat $incoming/space-sent-tags >>.git/space-sent-tags
mv $incoming/all .git/space-sent
mv $incoming/space-host .git/space-host
rm -r $incoming
echo $result
