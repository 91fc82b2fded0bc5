package cli

import (
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/plan"
)

func (a *app) imagesCommand() *cobra.Command {
	command := a.listImagesCommand("images", "List and manage the images and bases that pvefleet keeps on hosts")
	// The engine does not exist until the command runs, so its method cannot be passed here.
	planFetch := func(ctx context.Context, hosts, images []string) (*plan.Plan, error) {
		return a.engine.PlanFetch(ctx, hosts, images)
	}
	fetch := a.changeImagesCommand("fetch IMAGE...", "Put images on every node ahead of need", planFetch)
	fetch.ValidArgsFunction = a.completeEach(a.imageNames)
	remove := a.changeImagesCommand("remove GLOB...", "Remove images, and bases that no VM uses", a.planRemoveImages)
	remove.ValidArgsFunction = a.completeEach(a.cachedImageNames)
	planRefresh := func(ctx context.Context, hosts, globs []string) (*plan.Plan, error) {
		return a.engine.PlanRefreshBases(ctx, hosts, globs)
	}
	refresh := a.changeImagesCommand("refresh GLOB...", "Have baked bases baked anew for the next VM", planRefresh)
	refresh.ValidArgsFunction = a.completeEach(a.cachedImageNames)
	list := a.listImagesCommand("list", "List the images that pvefleet keeps on hosts")
	command.AddCommand(list, fetch, a.bakeCommand(), refresh, remove)
	return command
}

func (a *app) bakeCommand() *cobra.Command {
	var flags fleetFlags
	command := &cobra.Command{
		Use:     "bake FILE",
		Short:   "Bake the bases of a fleet file anew now, and change no VM",
		Example: "  pvefleet images bake web.toml --yes",
		Args:    argumentCount(1, 1),
		RunE: a.online(func(ctx context.Context, args []string) error {
			request, err := a.readRequest(a.engine.Config(), args[0], &flags)
			if err != nil {
				return err
			}
			request.BasesOnly = true
			return a.change(ctx, func() (*plan.Plan, error) { return a.engine.Plan(ctx, request) })
		}),
	}
	a.specFlags(command, &flags)
	return command
}

func (a *app) listImagesCommand(use, short string) *cobra.Command {
	var patterns []string
	var listCatalogue bool
	command := &cobra.Command{
		Use:   use,
		Short: short,
		Args:  argumentCount(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			if !listCatalogue {
				if err := a.connect(); err != nil {
					return err
				}
				return a.listImages(command.Context(), patterns)
			}
			config, err := a.configOrEmpty()
			if err == nil {
				a.report.Catalogue(namedImages(config))
			}
			return err
		},
	}
	a.hostFlag(command, &patterns)
	command.Flags().BoolVar(&listCatalogue, "catalogue", false, "list the images that can be asked for by name instead")
	command.MarkFlagsMutuallyExclusive("host", "catalogue")
	return command
}

// namedImages are the catalogue's, and then the user's own.
func namedImages(config *model.Config) []catalogue.Image {
	images := slices.DeleteFunc(catalogue.Images(), func(image catalogue.Image) bool {
		_, overridden := config.Images[image.Written]
		return overridden
	})
	for _, name := range slices.Sorted(maps.Keys(config.Images)) {
		images = append(images, config.Images[name])
	}
	return images
}

func (a *app) listImages(ctx context.Context, patterns []string) error {
	hosts, err := a.selectHosts(patterns)
	if err != nil {
		return err
	}
	var images []inventory.CachedImage
	var reports []inventory.HostReport
	if err := a.withLogin(ctx, func() ([]inventory.HostReport, error) {
		images, reports = a.engine.Images(ctx, hosts)
		return reports, nil
	}); err != nil {
		return err
	}
	a.report.Images(images)
	a.report.Hosts(reports)
	err = hostsFailed(reports)
	if err == nil && len(images) == 0 {
		a.report.Err.Note("No images are kept yet. `pvefleet images --catalogue` lists those that can be fetched by name.")
	}
	return err
}

// imagesPlanner plans a change to some images on some hosts.
type imagesPlanner func(ctx context.Context, hosts, images []string) (*plan.Plan, error)

func (a *app) changeImagesCommand(use, short string, makePlan imagesPlanner) *cobra.Command {
	var patterns []string
	command := &cobra.Command{
		Use:   use,
		Short: short,
		Args:  argumentCount(1, -1),
		RunE: a.online(func(ctx context.Context, args []string) error {
			hosts, err := a.selectHosts(patterns)
			if err != nil {
				return err
			}
			return a.change(ctx, func() (*plan.Plan, error) { return makePlan(ctx, hosts, args) })
		}),
	}
	a.hostFlag(command, &patterns)
	return command
}
