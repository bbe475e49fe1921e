FROM --platform=$BUILDPLATFORM debian:trixie-slim AS build
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update \
 && apt-get install -y --no-install-recommends \
      # the compiler
      gcc libc6-dev \
 && rm -rf /var/lib/apt/lists/*
WORKDIR /src
COPY src/ .
ARG TARGETARCH
RUN mkdir /out && gcc -static -O2 -o "/out/product-${TARGETARCH}" *.c

FROM scratch
ARG TARGETARCH
COPY --link --from=build /out/product-${TARGETARCH} /product
USER 65532:65532
ENTRYPOINT ["/product"]
CMD ["6", "7"]
