// Package config reads and edits pvefleet's two files: config.toml and a fleet file.
//
// Path finds config.toml. Load and LoadFleet read a file, and report all its faults at once as model.Problems.
//
// Every function that saves locks the file's folder, reads the file again, rewrites only the keys that change, and
// replaces the file in one rename. A caller that read the file earlier passes what it saw along with what it wants
// (see MergeHost, SaveDefaults, SavePreset and SaveFleetIfUnchanged), so that it undoes no edit made in between.
package config
