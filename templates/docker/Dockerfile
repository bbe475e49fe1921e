# Docker, with buildx and compose. Its daemon is the start command.
FROM base
USER root
# Below the cgroup /user, containers are frozen and limited with the sandbox's commands.
COPY daemon.json /etc/docker/
COPY runc.sh trust.py /usr/local/lib/space/
RUN install /usr/local/lib/space/runc.sh /usr/local/sbin/runc \
 && rm /usr/local/lib/space/runc.sh \
 && usermod --append --groups docker user
USER user
