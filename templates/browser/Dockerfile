# Headless Chromium, already running, with its DevTools protocol on port 9222.
FROM base
USER root
COPY start.sh reseeding.py /opt/browser/
EXPOSE 9222
USER user
