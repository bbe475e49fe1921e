#!/bin/sh
# Creates a sandbox, runs a command in it and deletes it, with curl alone.
set -eu
: "${SPACE_API_URL:?is not set: see space env}"

api() {
	route=$1
	shift
	curl -sS --fail-with-body -H "Authorization: Bearer $SPACE_API_TOKEN" -H 'Content-Type: application/json' "$SPACE_API_URL$route" "$@"
}

# Prints a string field of each line of JSON. A real program would use a parser, such as jq.
field() { sed -n "s/.*\"$1\":\"\([^\"]*\)\".*/\1/p"; }

created=$(api '/v1/sandboxes?wait=60s' -d '{"template": "base"}') || { echo "$created" >&2; exit 1; }
sandbox=/v1/sandboxes/$(echo "$created" | field sandbox_id)
trap 'api "$sandbox?wait=60s" -X DELETE >/dev/null' EXIT

# The reply is a stream of events, with the output in base64.
api "$sandbox/commands" -N -H 'Accept: text/event-stream' -d '{"command": ["sh", "-c", "echo 6 x 7 = $((6 * 7))"]}' |
	field data_base64 | base64 -d
