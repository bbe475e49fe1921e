# Docker, with buildx and compose. Its daemon is the start command.
FROM base
USER root
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends docker.io docker-cli docker-buildx docker-compose \
 && apt-get clean \
 && rm -rf /var/lib/apt/lists/*
# Below the cgroup /user, containers are frozen and limited with the sandbox's commands.
COPY daemon.json /etc/docker/
COPY runc.sh trust.py /usr/local/lib/space/
RUN install /usr/local/lib/space/runc.sh /usr/local/sbin/runc \
 && rm /usr/local/lib/space/runc.sh \
 && usermod --append --groups docker user
USER user
