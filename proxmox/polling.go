package proxmox

import (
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
	// listInterval is for polls of a node's list of running tasks, which take no worker.
	listInterval = 500 * time.Millisecond
)

// isSilent reports whether a type of task takes seconds and, as a rule, writes nothing before it ends.
func isSilent(taskType string) bool { return taskType == "qmstart" || taskType == "qmstop" }

// logInterval is the longest time between two reads of a task's log.
func logInterval(taskType string) time.Duration {
	if isSilent(taskType) {
		return 5 * time.Second
	}
	return 2 * time.Second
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
	queues   taskQueues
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

// logPause grows with the time that a task has been first in its queue, and with the number of tasks on its node.
func (at pollTimes) logPause(tasksOnNode int) time.Duration {
	return max(minPollInterval+time.Duration(tasksOnNode-1)*busyPollInterval, (at.last-at.firstSince)/4)
}

// nextPoll gives the time of the next poll for the first follower of a queue. It skips ahead to when the latest task
// of the type ended, and from there goes on in steps of pause.
func (p *polling) nextPoll(taskType string, at pollTimes, pause time.Duration) time.Duration {
	p.mu.Lock()
	expected, timed := p.durations[taskType]
	p.mu.Unlock()
	switch {
	case at.last == 0:
		return min(expected, maxPollInterval)
	case !timed:
		expected = leastDurations[taskType]
	}
	return at.last + min(max(pause, expected-at.last), maxPollInterval)
}
