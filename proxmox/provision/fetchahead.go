package provision

import (
	"context"
	"os"
	"slices"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/model/textutil"
)

// PlanFetch plans to put images on every node of the hosts ahead of need.
func (e *Engine) PlanFetch(ctx context.Context, hosts, names []string) (*Plan, error) {
	if err := e.checkHosts(hosts); err != nil {
		return nil, err
	}
	dir, _ := os.Getwd()
	var wanted []catalogue.Image
	for _, name := range names {
		image, err := catalogue.Resolve(name, dir, e.config.Images)
		if err != nil {
			return nil, UsageError(err.Error())
		}
		wanted = append(wanted, image)
	}
	v := e.surveyHosts(ctx, hosts)
	var sums sums
	items := gather(v.clusters(), func(s *site) []Item { return s.planFetch(ctx, wanted, e.imageStorage(s), &sums) })
	plan := &Plan{Items: slices.Concat(items...)}
	plan.Hosts, plan.Warnings = v.report()
	return plan, ctx.Err()
}

// imageStorage is the one that the config names for a host, if it does.
func (e *Engine) imageStorage(s *site) string {
	host, _ := e.config.Host(s.name())
	if storage, set := host.Defaults.Text("image_storage"); set {
		return storage
	}
	storage, _ := e.config.Defaults.Text("image_storage")
	return storage
}

func (s *site) planFetch(ctx context.Context, wanted []catalogue.Image, storage string, sums *sums) (items []Item) {
	if err := s.checkWritable(ctx); err != nil {
		s.problems = append(s.problems, withFix(err))
	}
	var checkers []*checker
	for _, image := range wanted {
		for _, n := range s.readableNodes() {
			k := &checker{site: s, node: n.Name, vm: &model.VM{Spec: model.Spec{Name: imageName(image), ImageStorage: storage}}}
			source := k.findImage(ctx, "image", image, sums)
			item := Item{VM: VM{Name: textutil.Printable(k.vm.Name), Host: s.name(), Node: n.Name}, Action: FetchImage, Notes: k.notes, site: s}
			item.work = func(ctx context.Context, j *job) error {
				j.conceal(supplies{images: map[string]*imageSource{"": source}})
				_, err := j.fetch(ctx, s, n.Name, source)
				return err
			}
			if source != nil && source.volume != "" {
				item.Action, item.Reason, item.work = Keep, "it is there as "+source.volume, nil
			}
			if checkers, items = append(checkers, k), append(items, item); source != nil && s.shared(source.storage) {
				break
			}
		}
	}
	s.problems = collect(slices.Concat(s.problems, attribute(checkers), s.checkSpace(ctx, checkers)), textutil.Printable)
	skipFailedHosts(items)
	return items
}
