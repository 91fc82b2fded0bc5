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

	minPollInterval = 60 * time.Millisecond
	maxPollInterval = time.Second
	// busyPollInterval is added for each other task on the node, since frequent polls would only slow those down.
	busyPollInterval = 200 * time.Millisecond
)

// queuedPollInterval is for a task behind others of its type. It will not end yet, so its log is what matters.
func queuedPollInterval(taskType string) time.Duration {
	switch taskType {
	case "qmstart", "qmstop", "resize": // these write nothing before they end
		return 5 * time.Second
	default:
		return 2 * time.Second
	}
}

// leastDurations is about the least that these tasks take on a real node. It serves until one has been timed.
var leastDurations = map[string]time.Duration{
	"qmcreate": 300 * time.Millisecond,
	"qmstart":  500 * time.Millisecond,
	"resize":   140 * time.Millisecond,
}

// polling holds what a client has measured of its host's speed. It times the polls of tasks, so that
// an end is seen early and the polls do not crowd out other calls.
type polling struct {
	mu        sync.Mutex
	roundTrip time.Duration            // the quickest seen
	durations map[string]time.Duration // of the latest task, by type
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

// tasks is the number of tasks that are being followed on the node.
func (n *nodePolling) tasks() (count int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, queue := range n.queues {
		count += len(queue)
	}
	return count
}

func (p *polling) recordRoundTrip(took time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.roundTrip == 0 || took < p.roundTrip {
		p.roundTrip = took
	}
}

// quickestRoundTrip is 0 until the host has answered.
func (p *polling) quickestRoundTrip() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.roundTrip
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
// when it was first seen ended.
func (p *polling) recordTask(taskType string, running, ended time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.durations == nil {
		p.durations = map[string]time.Duration{}
	}
	p.durations[taskType] = running + (ended-running)*2/3
}

// pollTimes is where a follower stands. All times count from the start of its task.
type pollTimes struct {
	firstSince time.Duration // when it became the first of its queue
	last       time.Duration // of its latest poll, or 0
}

// nextPoll gives the time of the next poll for the first follower of a queue. It skips ahead to when the latest task
// of the type ended, and backs off from there.
func (p *polling) nextPoll(taskType string, at pollTimes, tasksOnNode int) time.Duration {
	p.mu.Lock()
	expected, timed := p.durations[taskType]
	p.mu.Unlock()
	switch {
	case at.last == 0:
		return min(expected, maxPollInterval)
	case !timed:
		expected = leastDurations[taskType]
	}
	shortest := minPollInterval + time.Duration(tasksOnNode-1)*busyPollInterval
	waited := at.last - at.firstSince
	return at.last + min(max(shortest, expected-at.last, waited/4), maxPollInterval)
}
