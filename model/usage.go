package model

// UsageError is a request that cannot be meant as it was given, such as a name that matches two VMs.
type UsageError string

func (e UsageError) Error() string { return string(e) }
