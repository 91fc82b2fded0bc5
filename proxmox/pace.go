package proxmox

import (
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// A node answers 3 privileged calls at once. Asking may take 2, so that one is left for work.
	askingWorkers = 2
	// pollCost is about what one poll takes of a worker's time on a busy node.
	pollCost = 15 * time.Millisecond

	remembered = 3 // tasks of each kind

	firstLook   = 5 * time.Millisecond
	closestPoll = 45 * time.Millisecond
	flowingPoll = 220 * time.Millisecond // so that a line is on screen within 300 ms
	quietPoll   = time.Second
)

// quickestKnown is about the least that these tasks take on a real node. It serves until one has been timed.
var quickestKnown = map[string]time.Duration{
	"qmcreate": 220 * time.Millisecond,
	"qmstart":  300 * time.Millisecond,
	"resize":   80 * time.Millisecond,
}

// pace is what a client has learnt about its host's speed, and keeps polls from crowding it.
type pace struct {
	mu        sync.Mutex
	roundTrip time.Duration              // the quickest seen
	durations map[string][]time.Duration // of the latest tasks, by kind
	nodes     map[string]*nodePace
}

type nodePace struct {
	polls  *semaphore.Weighted
	agents *semaphore.Weighted // a guest agent that is not up yet holds a worker for 3 s

	mu     sync.Mutex
	queues map[string][]chan struct{} // of followers, by kind of task
}

// queue lines a follower up behind those of the same kind, whose tasks will most likely end first.
// Only the front of a line is polled closely; front is closed once this one has got there.
func (n *nodePace) queue(kind string) (front <-chan struct{}, leave func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	own := make(chan struct{})
	if n.queues[kind] = append(n.queues[kind], own); len(n.queues[kind]) == 1 {
		close(own)
	}
	return own, func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		at := slices.Index(n.queues[kind], own)
		if n.queues[kind] = slices.Delete(n.queues[kind], at, at+1); at == 0 && len(n.queues[kind]) > 0 {
			close(n.queues[kind][0])
		}
	}
}

func (n *nodePace) hasLine(kind string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.queues[kind]) > 1
}

func (p *pace) sawRoundTrip(took time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.roundTrip == 0 || took < p.roundTrip {
		p.roundTrip = took
	}
}

func (p *pace) node(name string) *nodePace {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.nodes == nil {
		p.nodes = map[string]*nodePace{}
	}
	if p.nodes[name] == nil {
		// Polls that are on the wire take no worker, so a distant node gets more at once.
		onTheWire := min(int64(p.roundTrip/pollCost), maxCalls/8)
		p.nodes[name] = &nodePace{
			polls: semaphore.NewWeighted(askingWorkers + onTheWire), agents: semaphore.NewWeighted(askingWorkers),
			queues: map[string][]chan struct{}{},
		}
	}
	return p.nodes[name]
}

// learn takes in a task that was still running at one time (0 if it never was) and had ended at
// another. Across a wide gap the guess moves only part of the way, and later tasks tell the rest.
func (p *pace) learn(kind string, running, ended time.Duration) {
	took := ended - min((ended-running)/2, ended/10)
	if running == 0 {
		took = ended * 2 / 3
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.durations == nil {
		p.durations = map[string][]time.Duration{}
	}
	latest := p.durations[kind]
	p.durations[kind] = append(latest[max(len(latest)+1-remembered, 0):], took)
}

// expect goes by the quickest of the latest tasks: one that met a lock must not delay the next.
func (p *pace) expect(kind string) expectation {
	p.mu.Lock()
	defer p.mu.Unlock()
	if latest := p.durations[kind]; len(latest) > 0 {
		return expectation{end: slices.Min(latest), measured: true}
	}
	return expectation{end: quickestKnown[kind]}
}

// expectation is when a task of some kind is likely to end.
type expectation struct {
	end      time.Duration
	measured bool
}

// nextPoll gives the time of the next poll from that of the last (0 for none) and how long the log has
// been quiet. Polls go straight to the expected end, are close together just after it, and thin out again.
func (e expectation) nextPoll(last, quiet time.Duration) time.Duration {
	var pause time.Duration
	switch {
	case last == 0 && !e.measured:
		pause = firstLook
	case last == 0:
		pause = max(e.end, firstLook)
	case last < e.end:
		pause = max(e.end-last, closestPoll)
	default:
		pause = max(closestPoll, last/12, (last-e.end)/8)
	}
	return last + min(pause, max(flowingPoll, min(quiet/8, quietPoll)))
}

// nextPollInLine is for a task behind others: only its log is of interest yet.
func nextPollInLine(last, quiet time.Duration) time.Duration {
	return last + min(max(flowingPoll, quiet), 2*quietPoll)
}
