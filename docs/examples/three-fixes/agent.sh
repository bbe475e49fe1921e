#!/bin/sh
# Tries three fixes, each in a fork of one sandbox, and prints the id of the fork whose tests pass.
set -eu
: "${MODEL_URL:?is not set: see ../README.md}" "${MODEL:?is not set: see ../README.md}"
here=$(dirname "$0")

# The sandbox gets a placeholder for the key, and can reach only the key's host.
parent=$(space create --net none --secret MODEL_API_KEY -e MODEL_URL -e MODEL)
forks='' kept=''
trap 'for id in $parent $forks; do [ "$id" = "$kept" ] || space rm "$id" >/dev/null; done' EXIT
trap 'exit 130' INT TERM
space cp "$here/project" "$parent:"
space cp "$here/fix.py" "$parent:"

forks=$(space fork "$parent" --count 3)
attempts='' n=0
for fork in $forks; do
	n=$((n + 1))
	process=$(space exec "$fork" -d --timeout 10m -w project -- sh -c "python ../fix.py median.py $n && python test_median.py")
	attempts="$attempts $fork:$process"
done

for attempt in $attempts; do
	fork=${attempt%:*} process=${attempt#*:}
	if space wait "$fork" --process "$process"; then
		kept=$fork
		echo "$kept"
		exit
	fi
	echo "The fix in $fork failed: $(space logs "$fork" "$process" --tail 1 2>&1)" >&2
done
echo "No fix passed the tests." >&2
exit 1
