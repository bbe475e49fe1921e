# Installs requirements.txt for the system's Python. It uses uv, since pip takes many minutes in an emulated VM.
set -eu

scratch=$(mktemp -d)
pip install --quiet --no-cache-dir --no-compile --target "$scratch" uv==0.13.15

# The host's mirrors are in pip's settings, which uv does not read.
pip config list >"$scratch/settings"
setting() { sed -n "s/^global\.$1='\(.*\)'$/\1/p" "$scratch/settings"; }
set --
for url in $(setting index-url); do set -- "$@" --default-index "$url"; done
for url in $(setting extra-index-url); do set -- "$@" --index "$url" --index-strategy unsafe-first-match; done
for host in $(setting trusted-host); do set -- "$@" --allow-insecure-host "$host"; done

UV_HTTP_TIMEOUT=300 "$scratch/bin/uv" pip install "$@" --system --python /usr/bin/python3 --cache-dir "$scratch/cache" \
	--no-deps --only-binary :all: --requirements "$(dirname "$0")/requirements.txt"
rm -r "$scratch"

# The user cannot write bytecode beside these. Importing them compiles the small part that a start needs.
MPLCONFIGDIR=$scratch python3 -c 'import ipykernel.kernelapp, matplotlib.backends.backend_agg, matplotlib.pyplot, pandas, tornado.web'
rm -r "$scratch"
