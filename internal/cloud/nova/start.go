package nova

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/instanceactions"

	"github.com/nodevouch/nodevouch/pkg/instance"
)

// readLastStart moves i.Started up to the server's last start, which launched_at
// misses: that survives a stop and a start.
func (s *session) readLastStart(ctx context.Context, i *instance.Instance) error {
	pages, err := instanceactions.List(s.compute, i.ID, nil).AllPages(ctx)
	if gophercloud.ResponseCodeIs(err, http.StatusNotFound) {
		i.State = instance.Terminated // deleted since it was listed
		return nil
	}
	if err != nil {
		return err
	}
	actions, err := instanceactions.ExtractInstanceActions(pages)
	i.Started = later(i.Started, lastStart(actions))
	return err
}

func lastStart(actions []instanceactions.InstanceAction) (last time.Time) {
	slices.SortFunc(actions, func(a, b instanceactions.InstanceAction) int { return a.StartTime.Compare(b.StartTime) })
	stopped := false
	for _, action := range actions {
		if action.Message == "Error" { // Nova's only mark of a failed action
			continue
		}
		switch action.Action {
		case "stop":
			stopped = true
		case "reboot":
			// As on EC2, a reboot opens no window, unless it is what starts a stopped server.
			if stopped {
				last, stopped = action.StartTime, false
			}
		case "create", "start", "rebuild", "evacuate", "unshelve", "resume", "restore":
			last, stopped = action.StartTime, false
		}
	}
	return last
}
