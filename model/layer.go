package model

// Layer is one source of settings, already checked against the field table. The zero value is empty.
type Layer struct{}
