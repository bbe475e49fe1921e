# E2B's commands run in login shells, and some distributions' profiles would drop the template's PATH.
PATH=$PATH:/usr/bin:/bin
if [ -f /etc/profile ]; then
	sed -i -E 's|^([[:space:]]*(export )?PATH=)"?(/[^"$ ]*)"?$|\1"${PATH:-\3}"|' /etc/profile
fi
