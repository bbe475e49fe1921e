# Turns a Debian root with the packages beside this file into the base template.

useradd --uid 1000 --user-group --create-home --shell /bin/bash user
chmod 755 /home/user

cat >/etc/sudoers.d/user <<'END'
Defaults !fqdn
user ALL=(ALL:ALL) NOPASSWD: ALL
END
chmod 440 /etc/sudoers.d/user
visudo --check --quiet

echo LANG=C.UTF-8 >/etc/default/locale

# Login shells get their PATH from /etc/profile, and a umask of 002 from PAM.
cat >/etc/profile.d/space.sh <<'END'
umask 022
export LANG="${LANG:-C.UTF-8}"
case ":$PATH:" in *":$HOME/.local/bin:"*) ;; *) PATH="$PATH:$HOME/.local/bin" ;; esac
END

# A sandbox is its own virtual environment. The dpkg rule keeps an upgrade of Python from bringing the marker back.
rm /usr/lib/python3*/EXTERNALLY-MANAGED
echo 'path-exclude /usr/lib/python3*/EXTERNALLY-MANAGED' >/etc/dpkg/dpkg.cfg.d/unmanaged-python
cat >/etc/pip.conf <<'END'
[global]
disable-pip-version-check = true
root-user-action = ignore
END

# The user cannot write beside the standard library, so a module left uncompiled would be compiled on every start.
python3 -m compileall -q /usr/lib/python3.*

# vim-tiny installs only vi. The whole vim takes this name over if it is installed.
update-alternatives --install /usr/bin/vim vim /usr/bin/vim.tiny 10

# Ghostty announces a name that ncurses does not list.
if [ -e /usr/share/terminfo/g/ghostty ] && [ ! -e /usr/share/terminfo/x/xterm-ghostty ]; then
	ln -s ../g/ghostty /usr/share/terminfo/x/xterm-ghostty
fi
