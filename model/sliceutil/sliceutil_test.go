package sliceutil

import (
	"slices"
	"testing"
)

func TestDistinct(t *testing.T) {
	items := []int{3, 1, 3, 2, 1}
	if got := Distinct(items); !slices.Equal(got, []int{3, 1, 2}) || !slices.Equal(items, []int{3, 1, 3, 2, 1}) {
		t.Errorf("got %v, and the argument is now %v", got, items)
	}
	// Some keys tell an empty list from an unset one.
	if Distinct([]int{}) == nil || Distinct([]int(nil)) != nil {
		t.Error("an empty list and nil did not stay as they were")
	}
}
