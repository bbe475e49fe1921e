# Python for data work. Debian's packages need no compiler, and build behind any Debian mirror.
FROM base
USER root
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      python3-matplotlib python3-numpy python3-pandas python3-scipy python3-sklearn \
 && apt-get clean \
 && rm -rf /var/lib/apt/lists/*
# A sandbox has no display, so plots go to files.
ENV MPLBACKEND=Agg
USER user
