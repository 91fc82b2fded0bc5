version: "2"
linters:
  default: standard
  enable:
    [bodyclose, copyloopvar, depguard, errorlint, forbidigo, gocritic, lll, misspell, nilerr, unconvert, unparam,
    usestdlibvars]
  settings:
    lll:
      line-length: 120
    forbidigo: # in plan and diff only; see the exclusions
      analyze-types: true
      forbid:
        - pattern: ^proxmox\.(New|Client(\..*)?)$
          msg: a client can write; read through inventory.Source
        - pattern: ^inventory\.(NewReader|Reader(\..*)?)$
          msg: a reader hands out clients; read through inventory.Source
        - pattern: ^inventory\.(Source|Lookups?)(\..*)?$
          msg: diff is pure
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
        client:
          files: ["${base-path}/proxmox/*.go"]
          deny:
            - { pkg: pvefleet/proxmox/inventory, desc: the client has no rules about fleets }
            - { pkg: pvefleet/proxmox/marker, desc: the client has no rules about fleets }
            - { pkg: pvefleet/proxmox/provision, desc: the client has no rules about fleets }
            - { pkg: pvefleet/proxmox/setup, desc: the client has no rules about fleets }
            - { pkg: pvefleet/proxmox/vmconfig, desc: the client has no rules about fleets }
        inventory:
          files: ["${base-path}/proxmox/inventory/**"]
          deny:
            - { pkg: pvefleet/proxmox/provision, desc: inventory makes no decisions }
        diff:
          files: ["${base-path}/proxmox/provision/diff/**"]
          deny:
            - { pkg: pvefleet/proxmox/provision/plan, desc: plan imports diff }
            - { pkg: pvefleet/proxmox/images, desc: diff is pure }
        diff-and-plan:
          files: ["${base-path}/proxmox/provision/diff/**", "${base-path}/proxmox/provision/plan/**"]
          deny:
            - { pkg: pvefleet/proxmox/provision$, desc: the front door imports plan }
            - { pkg: pvefleet/proxmox/provision/apply, desc: apply imports plan }
            - { pkg: pvefleet/proxmox/setup, desc: set-up writes }
            - { pkg: pvefleet/proxmox/sim, desc: diff and plan are tested without a host }
        no-input-or-output:
          files: ["${base-path}/proxmox/provision/diff/**", "${base-path}/proxmox/provision/plan/**", "!$test"]
          deny:
            - { pkg: net$, desc: diff and plan reach a host through inventory alone }
            - { pkg: net/http, desc: diff and plan reach a host through inventory alone }
            - { pkg: github.com/luthermonson/go-proxmox, desc: diff and plan reach a host through inventory alone }
            - { pkg: os, desc: diff and plan write nothing }
            - { pkg: syscall, desc: diff and plan write nothing }
        simulator:
          files: ["${base-path}/proxmox/sim/**"]
          list-mode: lax
          allow: [pvefleet/model/testenv, pvefleet/proxmox/sim$, pvefleet/proxmox/sim/]
          deny:
            - { pkg: pvefleet/, desc: the simulator takes no rule from the client }
        below-cmd:
          files: ["!${base-path}/cmd/**"]
          deny:
            - { pkg: pvefleet/cmd, desc: nothing imports the command }
  exclusions:
    presets: [std-error-handling]
    rules:
      - { linters: [lll], path: _test\.go$ }
      - { linters: [forbidigo], path-except: ^proxmox/provision/(diff|plan)/ }
      - { linters: [forbidigo], path: ^proxmox/provision/plan/, text: diff is pure }
formatters:
  enable: [gofmt]
run:
  relative-path-mode: gomod
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
