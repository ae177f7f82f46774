package approve

import (
	"context"
	"slices"
	"time"

	"github.com/nodevouch/nodevouch/pkg/instance"
)

// batch divides a backlog, so that the first writes need not wait for the last look-up. Those
// who join go first and together: their shared credential can make up any number of names, and
// one question lets the cloud answer a flood with one listing.
func batch(claims []claim, size int) [][]claim {
	if len(claims) == 0 {
		return nil
	}
	if size == 0 || len(claims) <= size {
		return [][]claim{claims}
	}
	var joining, joined []claim
	for _, c := range claims {
		if c.joining {
			joining = append(joining, c)
		} else {
			joined = append(joined, c)
		}
	}
	batches := slices.Collect(slices.Chunk(joined, size))
	if len(joining) > 0 {
		batches = slices.Insert(batches, 0, joining)
	}
	return batches
}

// answer is the cloud's word on a batch, and when it came.
type answer struct {
	found instance.Set
	at    time.Time
	err   error
}

// ask puts a batch to the cloud, in the background.
func (r *run) ask(ctx context.Context, claims []claim) <-chan answer {
	var query instance.Query
	for _, c := range claims {
		query.Names = append(query.Names, c.names...)
		if c.joining {
			query.Timed = append(query.Timed, c.node)
		}
	}
	answered := make(chan answer, 1)
	go func() {
		found, err := r.Cloud.Find(ctx, query, r.Policy.Members)
		answered <- answer{instance.NewSet(found), time.Now(), err}
	}()
	return answered
}
