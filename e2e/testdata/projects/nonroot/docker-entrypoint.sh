#!/bin/sh
set -e
echo $$ >/run/app/pid
exec "$@"
