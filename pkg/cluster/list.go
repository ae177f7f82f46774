package cluster

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	pageSize    = "500"
	pageTimeout = time.Minute
	// etcd stores no object over 1.5 MiB unless told to.
	maxObjectBytes = 16 << 20
	// A list is started anew this often when its snapshot expires or its connection breaks.
	maxListAttempts = 3
)

// list calls each for every object as it comes off the wire, so that memory
// holds one object and never a page: 500 Secrets can be 500 MB. If the list has
// to start anew, it calls restart first. It returns the list's resource version.
func list[T any](ctx context.Context, c *Client, r resource, namespace string, restart func(), each func(*T)) (string, error) {
	what := "list " + r.plural
	if namespace != "" {
		what += " in " + namespace
	}
	var meta metav1.ListMeta
	for attempt := 1; ; {
		err := c.do(ctx, what, func(conn *connection) (err error) {
			meta, err = listPage(ctx, conn, r, namespace, meta.Continue, each)
			return err
		})
		expired := apierrors.IsResourceExpired(err) || apierrors.IsGone(err) || errors.Is(err, io.ErrUnexpectedEOF)
		switch {
		case expired && attempt < maxListAttempts:
			attempt++
			meta.Continue = ""
			restart()
		case err != nil:
			return "", err
		case meta.Continue == "":
			return meta.ResourceVersion, nil
		}
	}
}

// collect lists a resource into a slice of the values that convert keeps.
func collect[T, V any](ctx context.Context, c *Client, r resource, namespace string, convert func(*T) (V, bool)) ([]V, string, error) {
	var values []V
	version, err := list(ctx, c, r, namespace, func() { values = nil }, func(object *T) {
		if value, keep := convert(object); keep {
			values = append(values, value)
		}
	})
	return values, version, err
}

func listPage[T any](ctx context.Context, conn *connection, r resource, namespace, token string, each func(*T)) (metav1.ListMeta, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	request := conn.request(http.MethodGet, r).NamespaceIfScoped(namespace, namespace != "").Param("limit", pageSize)
	if token != "" {
		request.Param("continue", token)
	}
	body, err := request.Stream(ctx)
	if err != nil {
		// do may call again with the same token.
		return metav1.ListMeta{Continue: token}, err
	}
	defer body.Close()

	var meta metav1.ListMeta
	in := bufio.NewReaderSize(body, 64<<10)
	if magic, _ := in.Peek(len(protobufMagic)); string(magic) == protobufMagic {
		err = readProtobufList(in, &meta, each)
	} else {
		err = readJSONList(json.NewDecoder(in), &meta, each)
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return meta, err
}
