package provision

import (
	"sync"

	"pvefleet/model"
)

// vmidPool hands out a cluster's VMIDs in turn. The cluster itself reserves nothing.
type vmidPool struct {
	mu      sync.Mutex
	taken   map[int]bool
	cursors map[int]int // how far each start number has got
	next    int         // no id below it is free for a VM that names none
}

func (p *vmidPool) reserve(id int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reserveLocked(id)
}

func (p *vmidPool) reserveLocked(id int) (wasFree bool) {
	if p.taken == nil {
		p.taken, p.cursors = map[int]bool{}, map[int]int{}
	}
	wasFree = !p.taken[id]
	p.taken[id] = true
	return wasFree
}

// skipTo notes the lowest id that the cluster calls free.
func (p *vmidPool) skipTo(id int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.next = max(p.next, id)
}

func (p *vmidPool) take(ids model.VMIDs) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if ids.First == 0 {
		for !p.reserveLocked(p.next) {
			p.next++
		}
		return p.next, nil
	}
	for id := max(ids.First, p.cursors[ids.First]); ids.Last == 0 || id <= ids.Last; id++ {
		if p.reserveLocked(id) {
			p.cursors[ids.First] = id
			return id, nil
		}
	}
	if ids.Fixed() {
		return 0, refusal("choose another vm_id, or leave it out", "VMID %d is taken", ids.First)
	}
	return 0, refusal("widen vm_id", "every VMID from %d to %d is taken", ids.First, ids.Last)
}
