umask 022
fail() {
  echo "pvefleet: cannot mount $target: $*" | tee /run/pvefleet-mount-error >&2
  exit 1
}
find_disk() {
  for try in $(seq 30); do
    for id; do
      disk=/dev/disk/by-id/$id
      [ ! -e "$disk" ] || return 0
    done
    sleep 1
  done
  fail "there is no disk /dev/disk/by-id/$1"
}
format_if_blank() {
  blkid -p "$disk" >/dev/null
  status=$?
  [ $status != 0 ] || return 0
  [ $status = 2 ] || fail "blkid cannot tell what $disk holds, so it is left as it is"
  size=$(blockdev --getsize64 "$disk") || fail "the size of $disk cannot be read"
  [ "$check" != all ] && [ "$check" -lt "$size" ] || check=$size
  cmp -s -n "$check" "$disk" /dev/zero
  status=$?
  [ $status != 1 ] || fail "$disk holds data but no filesystem, so it is left as it is"
  [ $status = 0 ] || fail "cmp cannot tell whether $disk is blank, so it is left as it is"
  command -v "mkfs.$type" >/dev/null || fail "the image has no mkfs.$type"
  "mkfs.$type" -q "$disk" </dev/null || fail "mkfs.$type failed on $disk"
}
tag() { blkid -p -o value -s "$1" "$disk"; }
mount_disk() {
  target=$1 type=$2 check=$3
  shift 3
  find_disk "$@"
  format_if_blank
  table=$(tag PTTYPE) found=$(tag TYPE) uuid=$(tag UUID)
  [ -z "$table" ] || fail "$disk holds a $table partition table, so it is left as it is"
  [ "$found" = "$type" ] || fail "$disk holds $found and not $type, so it is left as it is"
  pass=0
  [ "$type" != ext4 ] || pass=2
  others=$(awk -v target="$target" '$2 != target' /etc/fstab) || fail "/etc/fstab cannot be read"
  printf '%s\n' "$others" "UUID=$uuid $target $type defaults,nofail,x-systemd.growfs 0 $pass" >/etc/fstab ||
    fail "/etc/fstab cannot be written"
  mkdir -p "$target" || fail "the folder cannot be made"
  findmnt -S "$disk" -M "$target" >/dev/null || mount -t "$type" "$disk" "$target" || fail "mount failed on $disk"
  systemctl --no-block daemon-reload 2>/dev/null || true
}
