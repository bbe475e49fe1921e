# For building software: a C and C++ compiler, Node.js with npm, and GitHub's CLI.
FROM base
USER root
# With this, npm install --global needs no sudo, and its programs are on the path.
ENV NPM_CONFIG_PREFIX=/home/user/.local
USER user
