package ui

import (
	"pvefleet/proxmox/provision/plan"
	"pvefleet/ui/form"
	"pvefleet/ui/nav"
	"pvefleet/ui/review"
	"pvefleet/ui/setup"
)

// routes lets screens open one another without importing one another.
var routes = nav.Routes{
	Review: func(env *nav.Env, request plan.Request) nav.Screen { return review.New(env, request) },
	Form:   func(env *nav.Env, start nav.FormStart) nav.Screen { return form.New(env, start) },
	Setup:  setup.New,
	Doctor: setup.Doctor,

	VMDoctor: setup.VMDoctor,
}
