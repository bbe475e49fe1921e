# Lets $name use sudo without a password.
mkdir -p /etc/sudoers.d || exit
printf 'Defaults !fqdn\n%s ALL=(ALL:ALL) NOPASSWD: ALL\n' "$name" >"/etc/sudoers.d/$name" || exit
chmod 440 "/etc/sudoers.d/$name" || exit
