package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/nodevouch/nodevouch/internal/text"
	"github.com/nodevouch/nodevouch/pkg/app"
	"github.com/nodevouch/nodevouch/pkg/config"
	"github.com/nodevouch/nodevouch/pkg/event"
	"github.com/nodevouch/nodevouch/pkg/instance"
	"github.com/nodevouch/nodevouch/pkg/metadata"
	"github.com/nodevouch/nodevouch/pkg/report"
	"github.com/nodevouch/nodevouch/pkg/serve"
)

func (c *cli) instanceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "instance ID|NAME | --metadata FILE|DIR|URL",
		Short: "Show the names and addresses that a cloud, or a host's own metadata, gives a machine",
		Example: `  nodevouch instance i-0123456789abcdef0
  nodevouch instance --metadata /mnt/config-drive`,
		Args: cobra.MaximumNArgs(1),
	}
	source := cmd.Flags().String("metadata", "", "read a file of facts, a config drive or a metadata service at this `PLACE`, and ask no cloud")
	format := addOutput(cmd)
	return c.command(cmd, func(ctx context.Context, a *app.App, args []string) error {
		if (len(args) == 1 && args[0] != "") == (*source != "") {
			return errors.New("give either an instance's ID or name, or --metadata")
		}
		if *source != "" {
			i, err := metadata.Read(ctx, config.ExpandHome(*source))
			if err != nil {
				return err
			}
			return write(c, format, report.NewInstance(&i, nil))
		}
		i, err := a.Instance(ctx, args[0])
		if c.attention = errors.Is(err, app.ErrNoInstance); c.attention {
			c.complain(err)
			return nil
		}
		if err != nil {
			return err
		}
		return write(c, format, i)
	}, config.Cloud, config.Cluster)
}

func (c *cli) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor [NODE]",
		Short: "Check the settings, the rights and the Nodes, or tell one node's story; change nothing",
		Args:  cobra.MaximumNArgs(1),
	}
	send := cmd.Flags().Bool("notify", false, "send a test message to each channel")
	format := addOutput(cmd)
	return c.command(cmd, func(ctx context.Context, a *app.App, args []string) error {
		var node string
		if len(args) == 1 {
			if node = instance.Normalize(args[0]); !instance.ValidName(node) {
				return fmt.Errorf("%s cannot be the name of a Node", text.Quote(args[0]))
			}
		}
		checkup := a.Doctor(ctx, node, *send)
		c.attention = checkup.Failed()
		err := write(c, format, checkup)
		if checkup.Blocked {
			return errors.New("not everything could be checked")
		}
		return err
	}, config.Cluster, config.Cloud, config.Policy, config.Jobs, config.Expiry, config.Delivery)
}

func (c *cli) invokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "invoke EVENT.json",
		Short: "Run the handler that a Lambda function would, on an event from a file, or with - from standard input",
		Args:  cobra.ExactArgs(1),
	}
	function := addChoice(cmd, "function", "", "`FUNCTION` to run; auto goes by the event", "auto", "approve", "scan", "webhook")
	return c.command(cmd, func(ctx context.Context, a *app.App, args []string) error {
		payload, err := readEvent(args[0])
		if err != nil {
			return err
		}
		name := function.value
		if name == "auto" {
			name = event.FunctionFor(payload)
		}
		handle := map[string]app.Handler{
			"approve": (*app.App).HandleApprove, "scan": (*app.App).HandleScan, "webhook": (*app.App).HandleWebhook,
		}[name]
		outcome, err := handle(a, ctx, payload)
		if c.attention = outcome.Attention; err == nil {
			err = report.JSON(c.stdout, outcome.Answer)
		}
		return cmp.Or(err, outcome.Failure)
	}, config.Cluster, config.Cloud, config.Policy, config.Expiry, config.Delivery, config.Token, config.Queue)
}

func readEvent(path string) ([]byte, error) {
	if path != "-" {
		return text.ReadFile(config.ExpandHome(path), event.MaxBatchBytes)
	}
	data, err := text.ReadAll(os.Stdin, event.MaxBatchBytes)
	if err != nil {
		return nil, fmt.Errorf("standard input: %w", err)
	}
	return text.Decode(data), nil
}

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
