package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/nodevouch/nodevouch/internal/app"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/serve"
)

func (c *cli) serveCommand() *cobra.Command {
	return c.command(&cobra.Command{
		Use:   "serve",
		Short: "Watch, sweep and scan as one long-running process, which needs no AWS",
		Long: `Watch, sweep and scan as one long-running process, which needs no AWS.

  POST /events    an OpenStack launch event
  POST /reports   a host's report, from scan --host --push
  GET  /healthz   200, or 503 while a part is failing
  GET  /metrics   for Prometheus

The first two need --webhook-token, and are closed without one.`,
		Args: cobra.NoArgs,
	}, func(ctx context.Context, a *app.App, _ []string) error {
		return serve.Run(ctx, a)
	}, config.Server, config.Jobs, config.Token, config.Cluster, config.Cloud, config.Policy, config.Expiry, config.Delivery)
}
