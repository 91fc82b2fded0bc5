package parallel

import (
	"testing"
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
