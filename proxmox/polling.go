package proxmox

import (
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// A node has 3 workers for privileged calls. Polls may take 2 of them, so that one is left for changes.
	pollWorkers = 2
	// pollCost is about what one poll takes of a worker's time on a busy node.
	pollCost = 15 * time.Millisecond

	// keptDurations is how many tasks of each type are remembered.
	keptDurations = 3

	firstPollDelay    = 5 * time.Millisecond
	minPollInterval   = 45 * time.Millisecond
	logPollInterval   = 220 * time.Millisecond // so that a log line is on screen within 300 ms
	quietPollInterval = time.Second
)

// defaultDurations is about the least that these tasks take on a real node. It serves until one has been timed.
var defaultDurations = map[string]time.Duration{
	"qmcreate": 220 * time.Millisecond,
	"qmstart":  300 * time.Millisecond,
	"resize":   80 * time.Millisecond,
}

// polling holds what a client has measured of its host's speed. It times the polls of tasks, so that
// an end is seen early and the polls do not crowd out other calls.
type polling struct {
	mu        sync.Mutex
	roundTrip time.Duration              // the quickest seen
	durations map[string][]time.Duration // of the latest tasks, by type
	nodes     map[string]*nodePolling
}

// nodePolling limits the polls that one node gets at once.
type nodePolling struct {
	polls    *semaphore.Weighted
	agents   *semaphore.Weighted // a guest agent that is not up yet holds a worker for 3 s
	consoles *semaphore.Weighted // being opened; each holds a worker until its proxy listens

	mu     sync.Mutex
	queues map[string][]chan struct{} // of followers, by type of task
}

// enqueue puts a follower behind those whose tasks have the same type, since these will most likely end
// first. Only the first of a queue polls often. isFirst is closed once this follower is the first.
func (n *nodePolling) enqueue(taskType string) (isFirst <-chan struct{}, leave func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	own := make(chan struct{})
	n.queues[taskType] = append(n.queues[taskType], own)
	if len(n.queues[taskType]) == 1 {
		close(own)
	}
	return own, func() { n.dequeue(taskType, own) }
}

func (n *nodePolling) dequeue(taskType string, own chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	position := slices.Index(n.queues[taskType], own)
	queue := slices.Delete(n.queues[taskType], position, position+1)
	n.queues[taskType] = queue
	if position == 0 && len(queue) > 0 {
		close(queue[0])
	}
}

// followsSeveral reports whether more than one task of this type is being followed on the node.
func (n *nodePolling) followsSeveral(taskType string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.queues[taskType]) > 1
}

func (p *polling) recordRoundTrip(took time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.roundTrip == 0 || took < p.roundTrip {
		p.roundTrip = took
	}
}

func (p *polling) node(name string) *nodePolling {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.nodes == nil {
		p.nodes = map[string]*nodePolling{}
	}
	if p.nodes[name] == nil {
		// A poll that is in transit takes no worker, so a distant node gets more at once.
		inTransit := min(int64(p.roundTrip/pollCost), maxCalls/8)
		p.nodes[name] = &nodePolling{
			polls:    semaphore.NewWeighted(pollWorkers + inTransit),
			agents:   semaphore.NewWeighted(pollWorkers),
			consoles: semaphore.NewWeighted(1 + inTransit),
			queues:   map[string][]chan struct{}{},
		}
	}
	return p.nodes[name]
}

// recordTask estimates how long a task took, from when it was last seen running (0 if it never was) and
// when it was first seen ended. If those are far apart, the estimate stays near the end: later tasks correct it.
func (p *polling) recordTask(taskType string, running, ended time.Duration) {
	took := ended - min((ended-running)/2, ended/10)
	if running == 0 {
		took = ended * 2 / 3
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.durations == nil {
		p.durations = map[string][]time.Duration{}
	}
	p.durations[taskType] = appendKeepingLast(p.durations[taskType], took, keptDurations)
}

// appendKeepingLast appends an item, and drops the oldest items beyond limit.
func appendKeepingLast[T any](items []T, item T, limit int) []T {
	items = append(items, item)
	return items[max(len(items)-limit, 0):]
}

// estimate goes by the quickest of the latest tasks, so that one that waited for a lock does not delay the next.
func (p *polling) estimate(taskType string) estimate {
	p.mu.Lock()
	defer p.mu.Unlock()
	if latest := p.durations[taskType]; len(latest) > 0 {
		return estimate{end: slices.Min(latest), measured: true}
	}
	return estimate{end: defaultDurations[taskType]}
}

// estimate is when a task is likely to end, counted from its start.
type estimate struct {
	end      time.Duration
	measured bool
}

// nextPoll gives the time of the next poll, from that of the last one (0 for none) and from how long the log
// has been quiet. Polls skip ahead to the estimated end, are frequent just after it, and then slow down.
func (e estimate) nextPoll(last, quiet time.Duration) time.Duration {
	var pause time.Duration
	switch {
	case last == 0 && !e.measured:
		pause = firstPollDelay
	case last == 0:
		pause = max(e.end, firstPollDelay)
	case last < e.end:
		pause = max(e.end-last, minPollInterval)
	default:
		pause = max(minPollInterval, last/12, (last-e.end)/8)
	}
	longestPause := max(logPollInterval, min(quiet/8, quietPollInterval))
	return last + min(pause, longestPause)
}

// nextPollOnBusyNode is the earliest next poll while a node runs several tasks of one type. Frequent polls
// would only slow those tasks down.
func nextPollOnBusyNode(last, quiet time.Duration) time.Duration {
	pause := max(logPollInterval, min(quiet/4, quietPollInterval))
	return last + min(last, pause)
}

// nextPollInQueue is for a task that is behind others. It will not end yet, so only its log matters.
func nextPollInQueue(last, quiet time.Duration) time.Duration {
	return last + min(max(logPollInterval, quiet), 2*quietPollInterval)
}
