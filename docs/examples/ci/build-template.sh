#!/bin/sh
# Builds a template with a cache in the registry, checks it, and pushes it. It prints the image's name and digest.
#
#   build-template.sh FOLDER IMAGE TAG CHECK...
set -eu
folder=$1 image=$2 tag=$3
shift 3

digest=$(space template build "$folder" -t ci --progress plain --cache-from "$image:cache" --cache-to "$image:cache")
space run "ci@$digest" -- "$@" >&2
space template push "ci@$digest" "$image:$tag"
