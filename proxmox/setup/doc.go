// Package setup adds, edits, removes and checks hosts. It holds all the rules for that and draws nothing: the UI and
// the command line only ask the questions between its calls.
//
// Adding a host goes from an address and an administrator's password to a saved token with few privileges:
//
//	draft, err := setup.DraftForAddress(config, address)
//	certificate, err := draft.Probe(ctx)                  // Unless it is Trusted, show it and ask.
//	draft.Trust(certificate)
//	plan, err := setup.PlanAsAdmin(ctx, draft, login)     // Or PlanWithToken, for a token that the user has.
//	defer plan.Close()
//	draft.SuggestName(plan.Name)                          // Show plan.Changes, and ask.
//	host, err := plan.Apply(ctx, draft, nil)              // See UnsavedTokenError.
//
// Editing one writes only the keys that were changed in the draft:
//
//	draft := setup.DraftForHost(config, host)
//	draft.Host.ReadOnly = true
//	host, err := draft.Save(ctx)
//
// Doctor checks a saved host, and Remove takes one out of the config.
// Errors that come from a host are *proxmox.Error, so proxmox.KindOf and proxmox.FixOf apply.
package setup
