package provision

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"pvefleet/model"
	"pvefleet/model/textutil"
)

// stock is a host's import content, in which killed runs may have left seeds.
type stock struct {
	files  []storedFile
	faults map[string]error // by node
}

// stockTimeout keeps a node that hangs from holding up the VMs of others.
const stockTimeout = 10 * time.Second

func (r *Run) stock(s *site) stock {
	found, _ := r.stocks.get(s, func() (found stock, _ error) {
		ctx, cancel := context.WithTimeout(r.working, stockTimeout)
		defer cancel()
		found.files, found.faults = s.importFiles(ctx)
		return found, nil
	})
	return found
}

// lookForStrays starts the listing now, so that it is off the path to the first boot.
func (j *job) lookForStrays(vm *model.VM, homes []*site) {
	if hasSeed(vm) {
		for _, s := range homes {
			go j.run.stock(s)
		}
	}
}

func (s *site) strays(files []storedFile, prefix string) []storedFile {
	if s.client.Host().ReadOnly {
		return nil
	}
	return only(files, func(file storedFile) bool {
		return strings.HasPrefix(path.Base(file.ID), prefix) && (file.Size > 0 || s.mayDelete(file))
	})
}

// removeStrays removes a host's seeds with a prefix, but for the job's own. It is an error if the
// given node cannot be listed; for "", any node.
func (j *job) removeStrays(ctx context.Context, s *site, prefix, node string) (err error) {
	stock := j.run.stock(s)
	if stock.faults[node] != nil { // the one node that matters gets all the time it needs
		alone := &site{client: s.client, nodes: only(s.nodes, named(node))}
		files, faults := alone.importFiles(ctx)
		stock.files, err = appendNew(files, stock.files...), faults[node]
	}
	if node == "" {
		err = errors.Join(slices.Collect(maps.Values(stock.faults))...)
	}
	for _, stray := range s.strays(stock.files, prefix) {
		if stray.ID != j.ownSeed {
			err = errors.Join(err, j.removeSeed(ctx, s, stray))
		}
	}
	return err
}

// clearSeeds removes every upload for a VM that now exists. None can be of use to another run any
// more. Only what is on the VM's own node can fail it.
func (n *newborn) clearSeeds(ctx context.Context, j *job) (wait func() error) {
	own := n.seed
	n.seed = nil
	return begin(func() (err error) {
		if own != nil {
			ctx, cancel := j.outlastAbort()
			defer cancel()
			err = j.removeSeed(ctx, n.site, *own)
		}
		if hasSeed(n.vm) {
			prefix := vmSeedPrefix(n.vm.Fleet, n.vm.Name)
			err = errors.Join(err, j.removeStrays(ctx, n.site, prefix, n.vm.Node))
			each(only(n.homes, func(s *site) bool { return s.cluster != n.site.cluster }), func(s *site) {
				if err := j.removeStrays(ctx, s, prefix, ""); err != nil {
					j.warn("%s could not be cleared of earlier cloud-init uploads: %v", s.name(), err)
				}
			})
		}
		if err != nil {
			return fmt.Errorf("a cloud-init upload of it may still be in storage: %w", err)
		}
		return nil
	})
}

// sweep is the removal of a destroyed fleet's stray seeds from a host.
type sweep struct {
	site   *site
	prefix string
}

// sweeps plans to remove a fleet's stray seeds. Where there is no other work, it looks for some first.
func (v *survey) sweeps(ctx context.Context, fleet string, working bool) []sweep {
	sweeps := gather(v.clusters(), func(s *site) sweep {
		if !working {
			if files, _ := s.importFiles(ctx); len(s.strays(files, fleetSeedPrefix(fleet))) == 0 {
				return sweep{}
			}
		}
		return sweep{s, fleetSeedPrefix(fleet)}
	})
	return only(sweeps, func(s sweep) bool { return s.site != nil })
}

func (r *Run) sweep() []string {
	warnings := gather(r.plan.sweeps, func(s sweep) string {
		unlisted := &job{run: r, hide: strings.NewReplacer()}
		if err := unlisted.removeStrays(r.working, s.site, s.prefix, ""); err != nil {
			return textutil.Printable(fmt.Sprintf("%s may still hold a cloud-init upload: %v", s.site.name(), err))
		}
		return ""
	})
	return only(warnings, func(warning string) bool { return warning != "" })
}
