// Package model says what a VM should be. It holds the typed spec, the table of its keys, the layers that set them,
// and the rules that turn a fleet into VMs. It knows neither the network nor the screen.
//
// A fleet goes through three steps:
//
//  1. ReadFleet, NewLayer and ParseSettings read files and flags into Layers, checking each value.
//  2. Expand fans the fleet out into one DesiredVM for each VM that should exist.
//  3. DesiredVM.Resolve merges the layers for the chosen host and node, fills placeholders and defaults, and checks
//     the keys against each other. The result is a VM.
//
// Each step reports all of its Problems at once, with file, line, key and fix.
//
// Every key is one row in a fields_*.go file. The row gives the key's type, help, default and place in Spec, and what
// a change to it means. The form, --set, the JSON schema and docs/keys.md are made from those rows. Rules that involve
// several keys are in the resolve_*.go files.
package model
