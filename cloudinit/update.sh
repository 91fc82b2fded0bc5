# Brings a guest that has booted before up to date with a new seed. It runs before any of cloud-init's modules.
instance=/var/lib/cloud/instance
given_keys=$instance/pvefleet-keys

[ -n "$INSTANCE_ID" ] && [ "$(cat $instance/pvefleet-revision 2>/dev/null)" != "$revision" ] || exit 0

# cloud-init applies a network config only to a new instance. It takes the earlier instance's records of what has
# run, so that it repeats nothing else. Of several, the latest comes first.
mkdir -p $instance/sem
for earlier in $(ls -dt /var/lib/cloud/instances/$earlier_instances); do
  for record in "$earlier"/sem/* "$earlier"/pvefleet-*; do
    copy=$instance${record#"$earlier"}
    [ ! -e "$record" ] || [ -e "$copy" ] || cp -p "$record" "$copy"
  done
done

# The keys that an earlier seed gave are replaced, unless these only join them. Those that someone added stay.
set_keys() {
  folder=$(getent passwd "$user" | cut -d: -f6)/.ssh
  file=$folder/authorized_keys
  [ ! -L "$folder" ] && [ ! -L "$file" ] || return
  mkdir -p -m 700 "$folder" && new=$(mktemp "$file.XXXXXX") && touch "$file" $given_keys || return
  { printf '%s\n' "$keys"; [ -n "$adds_keys" ] || cat $given_keys; } | grep -o 'AAAA[A-Za-z0-9+/]\{20,\}' >"$new.old"
  # An empty list of patterns means "all" to some greps.
  { grep -vF -f "$new.old" -e pvefleet-no-such-key "$file"; [ -z "$keys" ] || printf '%s\n' "$keys"; } >"$new"
  rm -f "$new.old"
  chown "$(id -u "$user"):$(id -g "$user")" "$folder" "$new" && mv "$new" "$file" || return
  ! command -v restorecon >/dev/null || restorecon -R "$folder"
  [ -n "$adds_keys" ] || : >$given_keys
  printf '%s\n' "$keys" >>$given_keys
}

errors=
# In a guest that has never booted, cloud-init is about to do all this itself.
if [ -e $instance/sem/config_users_groups ]; then
  [ -z "$sets_keys" ] || { id "$user" >/dev/null && set_keys; } || errors=ssh_keys,
  [ -z "$password" ] || printf '%s:%s\n' "$user" "$password" | chpasswd -e || errors=${errors}password,
  set_up_network || errors=${errors}network
fi
[ -n "$errors" ] || echo "$revision" >$instance/pvefleet-revision
{ printf '\r\n%s end%s .\r\n' "$tag" "${errors:+ errors=$errors}" >/dev/ttyS0; } 2>/dev/null
