package proxmox

import (
	"slices"
	"sync"
)

// taskQueues has the tasks that are being followed on one node. A task waits behind those of its type, since these
// will most likely end first, and only the first of a queue is polled often. The zero value is ready to use.
type taskQueues struct {
	mu     sync.Mutex
	byType map[string][]*queuedTask
}

// queuedTask is how a follower hears of what the others on its node have found.
type queuedTask struct {
	upid     UPID
	isFirst  chan struct{} // closed once it is the first of its queue
	isListed chan bool     // gets, for each read of the node's running tasks, whether it was among them
}

func (q *taskQueues) add(upid UPID) *queuedTask {
	task := &queuedTask{upid: upid, isFirst: make(chan struct{}), isListed: make(chan bool, 1)}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.byType == nil {
		q.byType = map[string][]*queuedTask{}
	}
	taskType := upid.taskType()
	q.byType[taskType] = append(q.byType[taskType], task)
	if len(q.byType[taskType]) == 1 {
		close(task.isFirst)
	}
	return task
}

func (q *taskQueues) remove(task *queuedTask) {
	q.mu.Lock()
	defer q.mu.Unlock()
	taskType := task.upid.taskType()
	position := slices.Index(q.byType[taskType], task)
	queue := slices.Delete(q.byType[taskType], position, position+1)
	q.byType[taskType] = queue
	if position == 0 && len(queue) > 0 {
		close(queue[0].isFirst)
	}
}

func (q *taskQueues) all() (tasks []*queuedTask) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, queue := range q.byType {
		tasks = append(tasks, queue...)
	}
	return tasks
}
