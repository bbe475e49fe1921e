# syntax=docker/dockerfile:1.7
FROM debian:trixie-slim
ARG PORT=8080

RUN --mount=type=cache,target=/var/cache/apt,sharing=locked \
    --mount=type=cache,target=/var/lib/apt,sharing=locked <<EOT
set -ex
apt-get update
apt-get install -y --no-install-recommends hello
EOT

COPY <<-EOT /etc/app/site.conf
	listen ${PORT} \$host
EOT

RUN <<PY
#!/usr/bin/env python3
with open("/etc/app/squares", "w") as out:
    print([n * n for n in range(3)], file=out)
PY

RUN cat >/start <<'EOT' && chmod +x /start
#!/bin/sh
for file in site.conf squares; do cat "/etc/app/$file"; done
hello
EOT

CMD ["/start"]
