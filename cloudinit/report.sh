# Tells pvefleet how the first boot goes, on the serial port. The arguments are the packages that must be installed.
instance=/var/lib/cloud/instance
report=$instance/pvefleet-report
banner=/etc/issue.d/pvefleet.issue
result=/run/cloud-init/result.json
log=/var/log/cloud-init-output.log
work=/run/pvefleet

# cloud-init gives a boot hook INSTANCE_ID, and runs it at every boot.
[ -n "$INSTANCE_ID" ] && [ ! -e $report ] || exit 0
mkdir $work || exit 0
rm -f $banner

# The port is opened for each line, because a login prompt that starts hangs up on those who hold it.
say() { printf '\r\n%s %s\r\n' "$tag" "$*" >/dev/ttyS0; }

addresses() {
  ip -o address show scope global | while read -r _ device _ address _; do
    read -r mac <"/sys/class/net/$device/address" && echo "address $mac ${address%/*} ."
  done
}

# A key from before cloud-init's ssh module ran is the image's, and is about to be replaced.
new_host_key() {
  file=/etc/ssh/ssh_host_$1_key.pub
  [ -e $instance/sem/config_ssh ] && [ ! $instance/sem/config_ssh -nt "$file" ] && read -r kind key _ <"$file"
}

# Many gateways drop pings, so only an unanswered neighbour lookup counts.
check_gateway() {
  gateway=$({ ip -4 route show default; ip -6 route show default; } | sed -n 's/.*via \([^ ]*\).*/\1/p' | head -n 1)
  [ -n "$gateway" ] || return
  for _ in 1 2 3; do
    ping -c 1 -W 2 "$gateway"
    ip neighbour show "$gateway" | grep -Eq 'FAILED|INCOMPLETE' || return
  done
  echo "$gateway" >$work/gateway
  say "gateway $gateway ."
}

installed() {
  dpkg-query -W -f '${Status}' "$1" | grep -q 'ok installed' ||
    rpm -q --whatprovides "$1" || pacman -Q "$1" || apk info -e "$1"
}

say begin
turn=0
until [ -e $result ]; do
  if new_host_key ed25519 && [ "$key" != "$said_key" ]; then
    said_key=$key
    say "key $kind $key ."
  fi
  if [ $((turn % 8)) = 0 ] && now=$(addresses) && [ "$now" != "$said_addresses" ]; then
    [ -n "$said_addresses" ] || check_gateway &
    said_addresses=$now
    echo "$now" | while read -r line; do say "$line"; done
  fi
  turn=$((turn + 1))
  sleep 0.2 || sleep 1
done
wait

errors= missing= step= status= gateway=
if ! grep -q '"errors": \[\]' $result; then
  errors=$(sed -n '/"errors": \[$/,/^ *\]/p' $result |
    sed -e '1d;$d' -e "s/^ *\"('\([a-z_-]*\)'.*/\1/" -e t -e 's/.*/other/' | tr '\n-' ',_')
  errors=${errors:-other}
fi
# An image can have cloud-init's scripts switched off, and a base must not pass uncleaned.
[ -z "$is_bake" ] || [ -e $work/cleaned ] || errors=${errors:-clean_up}
case $errors in *package_update*)
  for package; do installed "${package%%=*}" || missing=$missing$(echo "$package" | tr ' ' _),; done
  if [ -z "$missing" ] && [ "$only_agent_may_fail" ]; then
    errors=$(echo "$errors" | sed 's/package_update_upgrade_install/agent_install/')
  fi
esac
case $errors in *scripts_user*)
  read -r step <$work/step
  read -r status <$work/status
esac
read -r gateway <$work/gateway

output() {
  step_start="running 'modules:final'"
  [ -z "$step" ] || step_start="pvefleet: step $step\$"
  case $errors in
  *package_update*)
    sed -n "/running 'modules:final'/,/Running module package/p" $log | sed 1d |
      grep -Ev '^(Get:|Hit:|Fetched|.?Reading|Building dep|Selecting|Preparing|Unpacking|Setting up|Processing trig)'
    ;;
  *scripts_user*) sed -n "/$step_start/,/Failed to run module scripts/p" $log | sed '1d;$d' ;;
  *) grep -F '[WARNING]' $log ;;
  esac
}

summary="end${errors:+ errors=$errors}${missing:+ missing=$missing}${step:+ step=$step}${status:+ status=$status}"
summary="$summary${gateway:+ gateway=$gateway} ."
key=
read -r kind key _ </etc/ssh/ssh_host_ed25519_key.pub || read -r kind key _ </etc/ssh/ssh_host_ecdsa_key.pub
umask 077
{
  addresses
  [ -z "$key" ] || echo "key $kind $key ."
  [ -z "$errors" ] || output | tr '\r' '\n' | grep . | tail -n 20 | sed 's/^/output /'
  echo "$summary"
} | sed "s/^/$tag /" >$report.new
mv $report.new $report
{ echo; cat $report; } >/dev/ttyS0

# The login prompt repeats the outcome, for a run that comes later. Anyone may read it, so it holds no output.
umask 022
mkdir -p ${banner%/*}
{
  ip -o -4 address show scope global | while read -r _ device _; do
    read -r mac <"/sys/class/net/$device/address" && printf '%s\n' "$tag address $mac \\4{$device} ." && break
  done
  grep -E "^$tag (key|end) " $report
  echo
} >$banner
