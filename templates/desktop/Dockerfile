# Xfce with Chromium, and the programs with which E2B's desktop SDKs start, drive and stream it.
FROM base
USER root
# The SDKs expect noVNC in this place, and their examples launch Chrome by this name.
RUN ln -s /usr/share/novnc /opt/noVNC \
 && ln -s chromium.desktop /usr/share/applications/google-chrome.desktop \
 && echo 'export CHROMIUM_FLAGS="$CHROMIUM_FLAGS --no-first-run --password-store=basic"' >/etc/chromium.d/sandbox
USER user
