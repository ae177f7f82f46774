package metadata

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/nodevouch/nodevouch/internal/fault"
	"github.com/nodevouch/nodevouch/internal/text"
	"github.com/nodevouch/nodevouch/pkg/instance"
)

const (
	serviceTimeout = 30 * time.Second
	// The answer to a token request goes one hop, so inside a container it never comes.
	tokenTimeout = 2 * time.Second
	maxNICs      = 256
)

// service reads from one URL's host and no other: it takes no proxy and follows
// no redirect. After its first error it reads nothing more.
type service struct {
	client http.Client
	base   *url.URL
	token  string
	err    error
}

func (f *facts) readService(ctx context.Context, source string) error {
	ctx, cancel := context.WithTimeout(ctx, serviceTimeout)
	defer cancel()
	base, err := url.Parse(source)
	if err != nil {
		return fmt.Errorf("--metadata is not a URL: %w", fault.Cause(err))
	}
	// People paste the URL that they use with curl.
	base.Path, _, _ = strings.Cut(base.Path, "/openstack/")
	base.Path, _, _ = strings.Cut(base.Path, "/latest")
	s := &service{base: base, client: http.Client{
		Transport:     &http.Transport{},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	defer s.client.CloseIdleConnections()

	s.fetchToken(ctx)
	if s.decode(ctx, "openstack/latest/meta_data.json", f) {
		var data networkData
		s.decode(ctx, "openstack/latest/network_data.json", &data)
		f.EC2Compat, f.networks = new(s.tree(ctx)), data.Networks
	} else {
		f.tree = s.tree(ctx)
	}
	if s.err != nil {
		return fmt.Errorf("the metadata service at %s: %w", base.Host, s.err)
	}
	return nil
}

// fetchToken tries IMDSv2. OpenStack has no such thing, and EC2 says so later if it insists.
func (s *service) fetchToken(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, tokenTimeout)
	defer cancel()
	if body, status, _ := s.call(ctx, http.MethodPut, "latest/api/token"); status == http.StatusOK {
		s.token = strings.TrimSpace(string(body))
	}
}

func (s *service) tree(ctx context.Context) (t tree) {
	value := func(path string) string { return strings.TrimSpace(string(s.get(ctx, "latest/meta-data/"+path))) }
	addresses := func(path string) instance.Addresses {
		addrs, err := instance.ParseAddresses(value(path))
		if err != nil {
			s.err = fmt.Errorf("%s: %w", path, err)
		}
		return addrs
	}
	t.InstanceID = value("instance-id")
	t.Hostname, t.LocalHostname, t.PublicHostname = names{value("hostname")}, names{value("local-hostname")}, names{value("public-hostname")}
	t.LocalIPv4, t.PublicIPv4, t.IPv6 = addresses("local-ipv4"), addresses("public-ipv4"), addresses("ipv6")

	const macs = "network/interfaces/macs/"
	listed := strings.Fields(value(macs))
	t.Network.Interfaces.MACs = map[string]nic{}
	for _, mac := range listed[:min(len(listed), maxNICs)] {
		dir := macs + strings.TrimSuffix(mac, "/") + "/"
		t.Network.Interfaces.MACs[mac] = nic{addresses(dir + "local-ipv4s"), addresses(dir + "public-ipv4s"), addresses(dir + "ipv6s")}
	}
	return t
}

func (s *service) decode(ctx context.Context, path string, into any) (found bool) {
	body := s.get(ctx, path)
	if len(body) == 0 {
		return false
	}
	if err := json.Unmarshal(body, into); err != nil {
		s.err = fmt.Errorf("%s: %w", path, err)
	}
	return true
}

// get returns nothing for an item that is absent, which is ordinary.
func (s *service) get(ctx context.Context, path string) []byte {
	if s.err != nil {
		return nil
	}
	body, status, err := s.call(ctx, http.MethodGet, path)
	switch {
	case err != nil:
		s.err = fault.Cause(err)
	case status == http.StatusOK:
		return body
	case status == http.StatusUnauthorized && s.token == "":
		s.err = errors.New("it wants an IMDSv2 token but gave none; inside a container, raise the instance's hop limit to 2")
	case status != http.StatusNotFound:
		s.err = fmt.Errorf("%s: status %d", text.Line(path), status)
	}
	return nil
}

func (s *service) call(ctx context.Context, method, path string) (body []byte, status int, err error) {
	request, err := http.NewRequestWithContext(ctx, method, s.base.JoinPath(path).String(), nil)
	if err != nil {
		return nil, 0, err
	}
	if method == http.MethodPut {
		request.Header.Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "60")
	} else if s.token != "" {
		request.Header.Set("X-Aws-Ec2-Metadata-Token", s.token)
	}
	response, err := s.client.Do(request)
	if err != nil {
		return nil, 0, err
	}
	defer response.Body.Close()
	if body, err = text.ReadAll(response.Body, maxBytes); err != nil {
		return nil, 0, fmt.Errorf("the answer for %s: %w", text.Line(path), err)
	}
	return body, response.StatusCode, nil
}
