package parallel

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestABatcherGivesNoResultThatIsTooOld(t *testing.T) {
	var batcher Batcher[int]
	reads := 0
	read := func() (int, error) {
		reads++
		return reads, nil
	}
	before := time.Now().Add(-time.Second)
	first, _ := batcher.ReadSince(before, read)
	shared, _ := batcher.ReadSince(before, read)
	fresh, _ := batcher.Read(read)
	if first != 1 || shared != 1 || fresh != 2 {
		t.Errorf("got the results of reads %d, %d and %d, want 1, 1 and 2", first, shared, fresh)
	}
}

func TestCallersWithinAnIntervalShareOneLaterRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		var batcher Batcher[time.Duration]
		read := func() (time.Duration, error) { return time.Since(start), nil } //nolint:unparam // the type is fixed
		join := func() *Batch[time.Duration] { return batcher.Join(time.Now(), time.Second, read) }
		if began, _ := join().Wait(t.Context()); began != 0 {
			t.Errorf("the first read began after %v", began)
		}
		second := join()
		time.Sleep(time.Second / 2)
		if join() != second {
			t.Error("two callers within the interval got two reads")
		}

		ended, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := second.Wait(ended); !errors.Is(err, context.Canceled) {
			t.Errorf("giving up gave %v", err)
		}
		if began, _ := second.Wait(t.Context()); began != time.Second {
			t.Errorf("the second read began after %v", began)
		}
		if _, err := second.Wait(ended); err != nil {
			t.Errorf("a result that is there gave %v", err)
		}

		third := join()
		time.Sleep(time.Second / 2)
		hurried, _ := batcher.Read(read)
		if shared, _ := third.Wait(t.Context()); hurried != 1500*time.Millisecond || shared != hurried {
			t.Errorf("a caller that cannot wait got the read at %v, and one that can at %v", hurried, shared)
		}
	})
}
