// Package metadata reads what a host says of itself. That helps a person see
// which names and addresses a node will claim. It is never proof, and no approval uses it.
package metadata

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nodevouch/nodevouch/internal/text"
	"github.com/nodevouch/nodevouch/pkg/instance"
)

const maxBytes = 1 << 20

// facts is openshift-ansible's shape, into which the other sources are read too:
// OpenStack's meta_data.json with ec2_compat beside it, or EC2's own tree.
type facts struct {
	tree
	UUID      string `json:"uuid"`
	Name      names  `json:"name"`
	EC2Compat *tree  `json:"ec2_compat"`
	// networks is the config drive's and the service's network_data.json.
	networks []network
}

// tree is the part of EC2's metadata that matters here. OpenStack imitates it.
type tree struct {
	InstanceID     string             `json:"instance-id"`
	Hostname       names              `json:"hostname"`
	LocalHostname  names              `json:"local-hostname"`
	PublicHostname names              `json:"public-hostname"`
	LocalIPv4      instance.Addresses `json:"local-ipv4"`
	PublicIPv4     instance.Addresses `json:"public-ipv4"`
	IPv6           instance.Addresses `json:"ipv6"`
	Network        struct {
		Interfaces struct {
			MACs map[string]nic `json:"macs"`
		} `json:"interfaces"`
	} `json:"network"`
}

type nic struct {
	LocalIPv4s  instance.Addresses `json:"local-ipv4s"`
	PublicIPv4s instance.Addresses `json:"public-ipv4s"`
	IPv6s       instance.Addresses `json:"ipv6s"`
}

type network struct {
	Address string `json:"ip_address"`
}

// names is a string or a list, since openshift-ansible stored an empty answer as [].
type names []string

func (n *names) UnmarshalJSON(data []byte) error {
	*n = make(names, 1)
	if json.Unmarshal(data, &(*n)[0]) == nil {
		return nil
	}
	return json.Unmarshal(data, (*[]string)(n))
}

// Read reads a file of facts, a mounted config drive, or the metadata service at a URL.
func Read(ctx context.Context, source string) (instance.Instance, error) {
	var f facts
	var err error
	if strings.HasPrefix(source, "http://") || strings.HasPrefix(source, "https://") {
		err = f.readService(ctx, source)
	} else if info, statErr := os.Stat(source); statErr == nil && info.IsDir() {
		err = f.readDrive(source)
	} else {
		err = readJSON(source, &f)
	}
	if err != nil {
		return instance.Instance{}, err
	}
	i, err := f.convert()
	if err != nil {
		return i, fmt.Errorf("%s: %w", source, err)
	}
	return i, nil
}

func (f *facts) readDrive(dir string) error {
	err := readJSON(filepath.Join(dir, "openstack/latest/meta_data.json"), f)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is no config drive: it has no openstack/latest/meta_data.json", dir)
	}
	var data networkData
	for _, err := range []error{
		err,
		readJSON(filepath.Join(dir, "ec2/latest/meta-data.json"), &f.EC2Compat),
		readJSON(filepath.Join(dir, "openstack/latest/network_data.json"), &data),
	} {
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	f.networks = data.Networks
	return nil
}

type networkData struct {
	Networks []network `json:"networks"`
}

func readJSON(path string, into any) error {
	data, err := text.ReadFile(path, maxBytes)
	if err != nil {
		return err
	}
	err = json.Unmarshal(data, into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("%s:%d: %w", path, 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (f *facts) convert() (instance.Instance, error) {
	i := instance.Instance{Cloud: instance.AWS, ID: f.InstanceID}
	t := f.tree
	// OpenStack's imitation has an instance-id of EC2's form, so only the UUID tells the clouds apart.
	if f.UUID != "" || f.EC2Compat != nil {
		i.Cloud, i.ID = instance.OpenStack, f.UUID
		t = *cmp.Or(f.EC2Compat, &tree{})
	}
	// With several DHCP domains, EC2 lists the others after the host's name.
	var hosts []string
	for _, value := range slices.Concat(t.LocalHostname, f.Hostname, t.Hostname, t.PublicHostname) {
		first, _, _ := strings.Cut(strings.TrimSpace(value), " ")
		hosts = append(hosts, first)
	}
	i.Names = instance.Names(slices.Concat(f.Name, hosts)...)

	i.PrivateIPs, i.PublicIPs = instance.Join(t.LocalIPv4, t.IPv6), t.PublicIPv4
	nics := t.Network.Interfaces.MACs
	for _, mac := range slices.Sorted(maps.Keys(nics)) {
		i.PrivateIPs = instance.Join(i.PrivateIPs, nics[mac].LocalIPv4s, nics[mac].IPv6s)
		i.PublicIPs = instance.Join(i.PublicIPs, nics[mac].PublicIPv4s)
	}
	for _, n := range f.networks {
		address, _, _ := strings.Cut(n.Address, "/")
		addrs, err := instance.ParseAddresses(address)
		if err != nil {
			return i, err
		}
		i.PrivateIPs = instance.Join(i.PrivateIPs, addrs)
	}
	if i.ID == "" && len(i.Names)+len(i.PrivateIPs)+len(i.PublicIPs) == 0 {
		return i, errors.New("it holds no ID, name or address; expected OpenStack's meta_data.json with ec2_compat, or EC2's tree")
	}
	return i, nil
}
