# A restart keeps the profile, whose lock names a process that no longer exists.
profile=$HOME/.config/chromium
rm -f "$profile"/Singleton*
mkdir -p "$HOME/Downloads"

# The whole browser, even headless, spends longer on its own interface than on a page.
# No window is ever in front, so none is throttled.
# On a busy emulated host, a child process can need more than the default 15 seconds to start.
# A spare renderer would be saved with its seed for Math.random, and give each sandbox the same numbers.
exec python3 /opt/browser/reseeding.py /usr/lib/chromium/chromium-headless-shell \
	--remote-debugging-port=9222 --user-data-dir="$profile" --window-size=1280,720 \
	--no-first-run --ipc-connection-timeout=300 --password-store=basic --disable-gpu --mute-audio --log-level=3 \
	--disable-background-networking --disable-component-update --disable-sync --disable-breakpad --disable-extensions \
	--disable-background-timer-throttling --disable-backgrounding-occluded-windows --disable-renderer-backgrounding \
	--disable-features=Translate,OptimizationHints,MediaRouter,AutofillServerCommunication,NetworkTimeServiceQuerying,SpareRendererForSitePerProcess \
	'data:text/html,<title>ready</title><p>Chromium is running.<script>fetch("http://localhost:9222/json/version")</script>'
