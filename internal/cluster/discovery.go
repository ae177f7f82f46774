package cluster

import (
	"context"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// listServed lists a resource that the cluster may lack, or have only as v1beta1.
func listServed[T any](ctx context.Context, c *Client, r resource, namespace string, each func(*T)) error {
	_, err := list(ctx, c, r, namespace, func() {}, each)
	switch {
	case !c.meansNoAPI(ctx, r, err):
		return err
	case r.version == "v1" && strings.HasSuffix(r.group, ".k8s.io"):
		r.version = "v1beta1"
		return listServed(ctx, c, r, namespace, each)
	}
	return nil
}

// meansNoAPI reports whether err means that the cluster has no such API. The server
// checks rights before it routes, so a refusal may hide an API that is not there.
func (c *Client) meansNoAPI(ctx context.Context, r resource, err error) bool {
	return r.group != "" && (apierrors.IsNotFound(err) || apierrors.IsForbidden(err) && c.Lacks(ctx, r.group, r.version))
}

// Lacks reports whether the cluster is known not to serve an API.
func (c *Client) Lacks(ctx context.Context, group, version string) bool {
	return apierrors.IsNotFound(c.doQuickly(ctx, "discover "+group, func(ctx context.Context, conn *connection) error {
		return conn.request(http.MethodGet, resource{group: group, version: version, json: true}).Do(ctx).Error()
	}))
}
