# Node.js and npm. Debian's packages build behind any Debian mirror.
FROM base
USER root
# With this, npm install --global needs no sudo, and its programs are on the path.
ENV NPM_CONFIG_PREFIX=/home/user/.local
USER user
