# Runs as root in the base template, on the guest kernel.
echo "kernel=$(uname -r)"
for module in overlay tun fuse nf_tables veth loop; do modprobe $module; done
test -d /sys/module/virtio_net

test -z "$(cat /etc/hostname /etc/hosts /etc/resolv.conf; find /var/lib/apt/lists /var/cache/apt /usr/share/man -type f -size +0)"
test ! -e /etc/machine-id
test -z "$(grep -rsiE 'proxy|://[^/]*@' /etc/apt/apt.conf.d /etc/apt/sources.list.d /etc/environment)"
test -z "$(dpkg --audit)"
test -s /etc/ssl/certs/ca-certificates.crt
test -x /usr/lib/git-core/git-daemon
type curl ps less nano ip openssl apt
for terminal in xterm-256color tmux-256color alacritty foot xterm-kitty xterm-ghostty; do infocmp $terminal >/dev/null; done

cat >/tmp/as-user <<'END'
test "$(id -u) $(umask) $PWD $LANG" = "1000 0022 /home/user C.UTF-8"
test "$(sudo -n id -u)" = 0
python - <<'PYTHON'
import ensurepip, os, venv, zipfile
assert os.path.exists(zipfile.__cached__)
with zipfile.ZipFile("hello-1-py3-none-any.whl", "w") as wheel:
    wheel.writestr("hello.py", "")
    wheel.writestr("hello-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: hello\nVersion: 1\n")
    wheel.writestr("hello-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
    wheel.writestr("hello-1.dist-info/RECORD", "")
PYTHON
pip install --no-index hello-1-py3-none-any.whl
python -c 'import hello'
END
su --login user --command 'bash -ex /tmp/as-user'

resize2fs /dev/vda
test "$(df --output=size --block-size=1G / | tail -n 1)" -gt 1000
