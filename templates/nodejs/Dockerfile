# Node.js and npm. Debian's packages build behind any Debian mirror.
FROM base
USER root
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends nodejs npm \
 && apt-get clean \
 && rm -rf /var/lib/apt/lists/*
# With this, npm install --global needs no sudo, and its programs are on the path.
ENV NPM_CONFIG_PREFIX=/home/user/.local
USER user
