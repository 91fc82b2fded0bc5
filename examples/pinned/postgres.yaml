#cloud-config
ssh_authorized_keys:
  - ssh-ed25519 YOUR-PUBLIC-KEY
packages: [postgresql]
