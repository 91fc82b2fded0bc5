package run

import (
	"testing"

	"pvefleet/proxmox/provision/plan"
)

// futureOp is an operation that plan.IsHarmless has never heard of.
type futureOp struct{}

func (futureOp) Losses() []plan.Loss { return nil }

func TestAnOperationThatIsNotKnownToBeHarmlessIsConfirmed(t *testing.T) {
	harmless := plan.Item{Action: plan.Create, Op: &plan.CreateOp{}}
	if confirmationOf(&harmless).level != confirmNone {
		t.Error("a create is asked about")
	}
	for _, action := range []plan.Action{"future", plan.Create, plan.Update, plan.Keep, plan.Start, plan.Snapshot} {
		p := &plan.Plan{Items: []plan.Item{harmless, {Action: action, Op: futureOp{}}}}
		asked := mostDangerousItems(p)
		if len(asked) != 1 || asked[0] != &p.Items[1] || confirmationOf(asked[0]).level == confirmNone {
			t.Errorf("an unknown operation with the action %s runs without a question", action)
		}
	}
}
