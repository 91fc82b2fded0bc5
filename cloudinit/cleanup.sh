# Turns a guest into a base: takes out all that is its own or secret, and does ahead what each clone would have to do.
# The argument is the root of the tree, / by default. The shell reads the whole block first, since this file goes too.
{
cd "${1:-/}" || exit
work=run/pvefleet
log=var/log/cloud-init-output.log

# A bake that has failed is thrown away, and its report needs the log.
status=0
[ ! -e $work/status ] || read -r status <$work/status
[ "$status" = 0 ] || exit 0
# An image that has booted before has the failures of those boots in its log too.
this_boot() { sed -e H -e "/^Cloud-init v\\. .* running 'init-local'/h" -e '$!d' -e g $log; }
if this_boot | sed '/^pvefleet: step /q' | grep -q '\[WARNING\]: Running module .* failed'; then exit 0; fi

set -e
mkdir -p $work
echo setup >$work/step
echo "pvefleet: clean-up"
echo "pvefleet: step setup"
trap 'echo $? >$work/status' EXIT

# For a command that this distribution may lack, or that has nothing to do here.
try() { "$@" >/dev/null 2>&1 || :; }

# Not every storage forgets the blocks of a deleted file, so they are overwritten first.
overwrite() { find "./$1" -xdev -type f -links 1 -size +0 -exec shred -n 0 -z {} +; }

erase() {
  for path; do
    [ -e "./$path" ] || [ -L "./$path" ] || continue
    overwrite "$path"
    rm -rf "./$path"
  done
}

erase_content() { for folder; do erase "$folder"/* "$folder"/.[!.]*; done; }

# A file that is emptied keeps its owner, which a service may depend on.
empty() {
  for path; do
    [ -e "./$path" ] || continue
    overwrite "$path"
    find "./$path" -xdev -type f -size +0 -exec truncate -s 0 {} +
  done
}

# What is written to the folder from now until the guest is off goes to memory.
divert() {
  mkdir -p "$1" "$work/diverted/$1"
  mount --bind "$work/diverted/$1" "$1"
}

# systemd would redo these at each clone's first boot, because /usr has changed.
if [ -n "$(find usr -maxdepth 0 -newer etc/.updated 2>&1)" ]; then
  try ldconfig -X
  try journalctl --update-catalog
  try systemd-sysusers
  try systemd-hwdb update
  try usr/lib/systemd/systemd-update-done
fi
# Only the generated file is changed, so the menu's wait comes back with the next kernel.
for menu in boot/grub/grub.cfg boot/grub2/grub.cfg; do
  [ ! -f $menu ] || sed -i -E 's/^([[:space:]]*set timeout=)([1-9]|10)$/\10/' $menu
done
# A clone is ready when cloud-init has ended, so until the boot is over, cloud-init goes before other services.
if [ -d etc/systemd/system ]; then
  mkdir -p etc/systemd/system/cloud-init-.service.d
  printf '[Service]\nStartupCPUWeight=1000\n' >etc/systemd/system/cloud-init-.service.d/pvefleet.conf
  # The boot waits for IPv6's check for a duplicate address. That stays, but not the random pause before it.
  mkdir -p etc/sysctl.d
  echo '-net.ipv6.conf.*.router_solicitation_delay = 0' >etc/sysctl.d/10-pvefleet.conf
fi

# Package sources. Each clone's seed brings those that are removed here. The package lists stay, for its commands.
try apt-get clean
try dnf clean packages
try zypper clean
erase_content var/cache/pacman/pkg
if [ -e etc/pki/consumer/cert.pem ]; then
  try subscription-manager unregister
  erase_content etc/pki/consumer etc/pki/entitlement
fi
printf '%s\n' "$temporary_files" | while read -r file; do
  [ -n "$file" ] || continue
  erase "$file"
  [ ! -e ".$originals$file" ] || cp -a ".$originals$file" ".$file"
done
erase etc/apt/apt.conf.d/90cloud-init-aptproxy etc/apt/apt.conf.d/94cloud-init-config etc/apt/auth.conf
erase_content etc/apt/auth.conf.d
login='://[^/@ ]*@'
password='^(proxy_)?password *='
grep -rlIE "$login|$password" etc/apt etc/yum.conf etc/yum.repos.d etc/dnf etc/zypp etc/pacman.conf etc/pacman.d \
  etc/apk 2>/dev/null | while read -r file; do
  text=$(sed -E -e "s#$login#://#g" -e "/$password/d" "$file")
  empty "$file"
  printf '%s\n' "$text" >"$file"
done
empty var/cache/debconf/passwords.dat var/cache/debconf/passwords.dat-old

# Logins, and what a command may have logged in to.
erase etc/ssh/ssh_host_* etc/sudoers.d/90-cloud-init-users
for home in root home/*; do
  erase "$home"/.ssh "$home"/.*_history "$home"/.netrc "$home"/.git-credentials "$home"/.docker/config.json
done

# Keys and ids that packages make. Each is made again where it is missing.
erase etc/ssl/private/ssl-cert-snakeoil.key etc/ssl/certs/ssl-cert-snakeoil.pem
[ ! -d etc/ssl/certs ] || find etc/ssl/certs -lname ssl-cert-snakeoil.pem -exec rm {} +
erase etc/docker/key.json var/lib/docker/engine-id etc/salt/pki/minion etc/salt/minion_id
erase var/lib/tailscale/tailscaled.state var/lib/zerotier-one/identity.* var/lib/systemd/credential.secret

# The network: addresses, leases and the ids that DHCP goes by.
erase etc/netplan/50-cloud-init.yaml etc/network/interfaces.d/50-cloud-init* etc/systemd/network/10-cloud-init-*
erase etc/NetworkManager/system-connections/cloud-init-* etc/NetworkManager/conf.d/99-cloud-init.conf
erase etc/udev/rules.d/70-persistent-net.rules etc/dhcpcd.duid
for file in etc/sysconfig/network-scripts/* etc/sysconfig/network/*; do
  if grep -qs 'Created by cloud-init' "$file"; then erase "$file"; fi
done
empty etc/resolv.conf
erase_content var/lib/dhcp var/lib/dhclient var/lib/dhcpcd var/lib/wicked var/lib/systemd/network
if [ -d var/lib/NetworkManager ]; then
  erase_content var/lib/NetworkManager
  divert var/lib/NetworkManager
fi

# These would write their files again as the guest shuts down.
try systemctl stop systemd-random-seed.service
try systemctl stop syslog.socket rsyslog.service
try journalctl --relinquish-var
erase var/lib/systemd/random-seed var/lib/urandom/random-seed boot/loader/random-seed boot/efi/loader/random-seed
# A timer that knows when it last ran would catch up during a clone's first boot, and might lock the package manager.
erase_content var/lib/systemd/timers

# An empty file gives each clone an id of its own. Without the file, systemd would also reset which services are on.
try umount etc/machine-id
empty etc/machine-id
[ -L var/lib/dbus/machine-id ] || erase var/lib/dbus/machine-id

# cloud-init and the report still need their files, so they go on with copies in memory.
mkdir -p $work/diverted/var/lib $work/diverted/var/log
cp -a var/lib/cloud $work/diverted/var/lib/
cp $log $work/diverted/$log
erase_content var/lib/cloud var/log/journal tmp var/tmp
erase var/log/cloud-init*
empty var/log
divert var/lib/cloud
divert var/log
divert etc/issue.d

sync
try python3 -c "$zero_free_space"
sync
try fstrim --all
: >$work/cleaned
exit
}
