# What E2B's SDKs get when they name no template: the programs of E2B's own base.
FROM base
USER root
RUN ln -s /usr/bin/yarnpkg /usr/local/bin/yarn
# With this, npm install --global needs no sudo, and its programs are on the path.
ENV NPM_CONFIG_PREFIX=/home/user/.local
USER user
