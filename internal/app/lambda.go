package app

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-lambda-go/lambdacontext"

	"github.com/nodevouch/nodevouch/internal/config"
)

// StartFunction runs a handler as a Lambda function, and never returns.
func StartFunction(handle Handler) {
	QuietLibraries()
	if limit := lambdacontext.MemoryLimitInMB; limit > 0 {
		debug.SetMemoryLimit(int64(limit) << 20 * 3 / 4) // better to collect more often than to be killed
	}
	settings := config.New()
	settingsErr := settings.Load(os.Environ())
	settings.LogFormat = "json"
	a := New(settings, os.Stdout)

	lambda.Start(function(func(ctx context.Context, payload []byte) ([]byte, error) {
		// Failing each invocation, rather than the start, puts the cause in the caller's answer.
		if settingsErr != nil {
			return nil, settingsErr
		}
		outcome, err := handle(a, ctx, payload)
		if outcome.Failure != nil {
			a.Log.Error("failed", "error", outcome.Failure)
		}
		writeMetrics(os.Stdout, lambdacontext.FunctionName, outcome.Metrics, time.Now())
		return outcome.Answer, err
	}))
}

// function takes the payload as bytes, so that one that is not JSON reaches the handler too.
type function func(context.Context, []byte) ([]byte, error)

func (f function) Invoke(ctx context.Context, payload []byte) ([]byte, error) { return f(ctx, payload) }

// writeMetrics writes one line in CloudWatch's embedded metric format.
func writeMetrics(w io.Writer, functionName string, values map[string]int, now time.Time) {
	if len(values) == 0 {
		return
	}
	type metric struct{ Name, Unit string }
	type directive struct {
		Namespace  string
		Dimensions [][]string
		Metrics    []metric
	}
	d := directive{Namespace: "nodevouch", Dimensions: [][]string{{"FunctionName"}}}
	line := map[string]json.RawMessage{"FunctionName": answer(functionName)}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		d.Metrics = append(d.Metrics, metric{name, "Count"})
		line[name] = answer(values[name])
	}
	line["_aws"] = answer(struct {
		Timestamp         int64
		CloudWatchMetrics []directive
	}{now.UnixMilli(), []directive{d}})
	fmt.Fprintf(w, "%s\n", answer(line))
}
