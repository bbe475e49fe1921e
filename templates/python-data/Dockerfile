# Python for data work. Debian's packages need no compiler, and build behind any Debian mirror.
FROM base
USER root
# A sandbox has no display, so plots go to files.
ENV MPLBACKEND=Agg
USER user
