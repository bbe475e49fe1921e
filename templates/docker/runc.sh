#!/bin/sh
# Stands before Debian's runc on the path, so that containers and the steps of builds trust the gateway.
case " $* " in
*" --bundle "* | *" --process "*) /usr/bin/python3 -IS /usr/local/lib/space/trust.py "$@" ;;
esac
exec /usr/sbin/runc "$@"
