FROM debian:trixie-slim
LABEL org.opencontainers.image.title="example" \
      org.opencontainers.image.licenses="Apache-2.0"
SHELL ["/bin/bash", "-o", "pipefail", "-c"]

ARG UID=10001
RUN groupadd --gid "${UID}" app \
    && useradd --uid "${UID}" --gid app --shell /sbin/nologin --no-create-home app \
    && install -d -o app -g app /run/app

COPY --chmod=755 docker-entrypoint.sh /usr/local/bin/
USER app
WORKDIR /app
RUN mkdir data && [[ $(id -u) == "$UID" ]]
VOLUME ["/app/data"]
STOPSIGNAL SIGQUIT
ENTRYPOINT ["docker-entrypoint.sh"]
CMD ["stat", "-c", "%U owns %n", "/app/data"]
