version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, misspell, nilerr, unconvert, unparam, usestdlibvars]
  settings:
    misspell:
      ignore-rules: [mosquitto]
    depguard:
      rules:
        model:
          files: ["${base-path}/model/**"]
          deny:
            - { pkg: pvefleet/cloudinit, desc: model is the lowest layer }
            - { pkg: pvefleet/proxmox, desc: model is the lowest layer }
            - { pkg: pvefleet/ui, desc: model is the lowest layer }
            - { pkg: net/http, desc: model does not use the network }
            - { pkg: charm.land, desc: only ui and cmd draw }
        cloudinit:
          files: ["${base-path}/cloudinit/**"]
          deny:
            - { pkg: pvefleet/proxmox, desc: cloudinit knows nothing of Proxmox }
            - { pkg: pvefleet/ui, desc: imports point away from ui }
            - { pkg: charm.land, desc: only ui and cmd draw }
        proxmox:
          files: ["${base-path}/proxmox/**"]
          deny:
            - { pkg: pvefleet/ui, desc: imports point away from ui }
            - { pkg: charm.land, desc: only ui and cmd draw }
        simulator:
          files: ["${base-path}/proxmox/sim/**"]
          list-mode: lax
          allow: [pvefleet/model/testenv]
          deny:
            - { pkg: pvefleet/model, desc: the simulator takes no rule from the client }
            - { pkg: pvefleet/cloudinit, desc: the simulator takes no rule from the client }
            - { pkg: pvefleet/proxmox$, desc: the simulator takes no rule from the client }
            - { pkg: pvefleet/proxmox/provision, desc: the simulator takes no rule from the client }
            - { pkg: pvefleet/proxmox/vmconfig, desc: the simulator takes no rule from the client }
        below-cmd:
          files: ["!${base-path}/cmd/**"]
          deny:
            - { pkg: pvefleet/cmd, desc: nothing imports the command }
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
run:
  relative-path-mode: gomod
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
