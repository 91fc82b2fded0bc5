package apply

import (
	"context"
	"errors"
	"slices"
	"sync"

	"pvefleet/model/units"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/plan"
)

// bakeAhead bakes a base that no VM waits for.
func (j *job) bakeAhead(ctx context.Context, op *plan.BakeOp) error {
	lender := j.newVM(op.Spec, plan.ExpectedVM{}, op.Resources, nil)
	base, err := lender.bakedBase(ctx, op.Bake)
	if err == nil {
		j.outcome.VMID = base.VMID
	}
	return err
}

// retireBase makes a base expire.
func (j *job) retireBase(ctx context.Context, op *plan.RetireBaseOp) error {
	j.begin(StepConfigure, "")
	return j.editMarker(ctx, op.VM, func(_ *inventory.Guest, mark *marker.Marker) error {
		mark.Bake.Retired = true
		return nil
	})
}

// bakedBase returns the template that the VM is cloned from. It is baked once for all jobs, and for all runs.
func (n *newVM) bakedBase(ctx context.Context, bake *plan.Bake) (base proxmox.Ref, err error) {
	j := n.job
	if slices.ContainsFunc(j.host.Guests, (*inventory.Guest).IsUnfinishedBake) { // it may have this VM's address
		if _, err := n.awaitOtherBakes(ctx, bake); err != nil {
			return proxmox.Ref{}, err
		}
	}
	if bake.Base != nil {
		base = bake.Base.Ref
		_, err = j.run.verifiedBases.Get(bake.Base.Instance, func() (struct{}, error) {
			return struct{}{}, j.host.verify(ctx, *bake.Base)
		})
	} else {
		j.begin(StepBake, "base of "+n.spec.Image.DisplayName())
		shared, _ := j.run.bakedBases.Get(bake.ID, func() (*sharedBase, error) { return &sharedBase{}, nil })
		base, err = shared.get(ctx, n, bake)
	}
	if err == nil {
		j.outcome.BaseVMID = base.VMID
	}
	return base, err
}

// sharedBase is a base that the plan did not find. The first job that needs it bakes it, with its own VM's network.
type sharedBase struct {
	mu        sync.Mutex
	isSettled bool
	ref       proxmox.Ref
	err       error
	imageSize units.Size // 0 if another run baked it
}

// lenderError is a failure that is due to the VM that a base was to be baked with. The next VM may still bake it.
type lenderError struct{ error }

func (e lenderError) Unwrap() error { return e.error }

func (s *sharedBase) get(ctx context.Context, n *newVM, bake *plan.Bake) (proxmox.Ref, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.isSettled {
		s.ref, s.err = s.awaitOrBake(ctx, n, bake)
		s.isSettled = !errors.As(s.err, new(lenderError))
	}
	if s.err != nil {
		return proxmox.Ref{}, s.err
	}
	return s.ref, s.checkFit(n)
}

// checkFit is for a download, whose size is known only now.
func (s *sharedBase) checkFit(n *newVM) error {
	_, err := plan.SizeForImage(n.spec, 0, s.imageSize)
	return err
}

func (s *sharedBase) awaitOrBake(ctx context.Context, n *newVM, bake *plan.Bake) (proxmox.Ref, error) {
	for {
		base, err := n.awaitOtherBakes(ctx, bake)
		if err != nil {
			return proxmox.Ref{}, err
		}
		if base != nil {
			return base.Ref, nil
		}
		image, err := n.job.fetchImage(ctx, bake.Image)
		if err != nil {
			return proxmox.Ref{}, err
		}
		s.imageSize = image.size
		if err := s.checkFit(n); err != nil {
			return proxmox.Ref{}, lenderError{err}
		}
		if ref, err := n.bakeBase(ctx, bake, image); !errors.Is(err, errOtherRunBakes) {
			return ref, err
		}
	}
}
