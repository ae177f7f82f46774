// Package static vouches for machines in no cloud, from a file that the operator keeps.
package static

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nodevouch/nodevouch/internal/fault"
	"github.com/nodevouch/nodevouch/internal/text"
	"github.com/nodevouch/nodevouch/pkg/instance"
)

const maxFileBytes = 8 << 20

// Cloud is an inventory file. It is read for each question, so that edits take effect at once.
type Cloud struct {
	Path    string
	Domains []string
}

// String says where the machines are looked for.
func (c Cloud) String() string { return c.Path }

// BatchSize is 0, since the file is read whole.
func (Cloud) BatchSize() int { return 0 }

// Find answers a query.
func (c Cloud) Find(_ context.Context, q instance.Query, _ instance.Membership) ([]instance.Instance, error) {
	all, err := c.read()
	return instance.Select(all, q), err
}

// Members lists the machines that are members. All count as running.
func (c Cloud) Members(_ context.Context, members instance.Membership) ([]instance.Instance, error) {
	all, err := c.read()
	return slices.DeleteFunc(all, func(i instance.Instance) bool { return !members.Includes(&i) }), err
}

// machine takes the keys that nodevouch instance -o json prints, and shorter ones for writing by hand.
type machine struct {
	ID         string            `yaml:"id"`
	Name       words             `yaml:"name"`
	Names      words             `yaml:"names"`
	Addresses  words             `yaml:"addresses"`
	PrivateIPs words             `yaml:"private_ips"`
	PublicIPs  words             `yaml:"public_ips"`
	ProviderID string            `yaml:"provider_id"`
	Tags       map[string]string `yaml:"tags"`
}

// words is one value or a list of them.
type words []string

func (w *words) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*w = words{node.Value}
		return nil
	}
	return node.Decode((*[]string)(w))
}

func (c Cloud) read() ([]instance.Instance, error) {
	data, err := text.ReadFile(c.Path, maxFileBytes)
	if err != nil {
		return nil, fault.Setupf("--instances: %w", err)
	}
	instances, err := c.parse(data)
	if err != nil {
		return nil, fault.Setupf("%s: %s; see docs/static.md for the format", c.Path, text.Line(strings.Join(strings.Fields(err.Error()), " ")))
	}
	return instances, nil
}

func (c Cloud) parse(data []byte) ([]instance.Instance, error) {
	machines, err := decode(data)
	if err != nil {
		return nil, err
	}
	if len(machines) == 0 {
		return nil, errors.New("it lists no machine")
	}
	var instances []instance.Instance
	seen := map[string]bool{}
	for n, m := range machines {
		// One bad entry fails the file: without it, another machine's name could seem unique.
		i, err := m.convert(c.Domains)
		if err == nil && seen[i.ID] {
			err = fmt.Errorf("%s is listed twice", text.Quote(i.ID))
		}
		if err != nil {
			return nil, fmt.Errorf("machine %d: %w", n+1, err)
		}
		seen[i.ID] = true
		instances = append(instances, i)
	}
	return instances, nil
}

// decode takes a list of machines, bare or under the key "instances".
func decode(data []byte) ([]machine, error) {
	var root yaml.Node
	if err := yaml.Unmarshal(data, &root); err != nil || len(root.Content) == 0 {
		return nil, err
	}
	var file struct {
		Instances []machine `yaml:"instances"`
	}
	strict := yaml.NewDecoder(bytes.NewReader(data))
	strict.KnownFields(true)
	var err error
	if root.Content[0].Kind == yaml.SequenceNode {
		err = strict.Decode(&file.Instances)
	} else {
		err = strict.Decode(&file)
	}
	var more []machine
	if err == nil {
		if next := strict.Decode(&more); !errors.Is(next, io.EOF) && (next != nil || more != nil) {
			err = errors.New("it holds more than one YAML document")
		}
	}
	return file.Instances, err
}

func (m machine) convert(domains []string) (instance.Instance, error) {
	names := instance.Names(slices.Concat(m.Name, m.Names)...)
	if len(names) == 0 {
		return instance.Instance{}, errors.New("it has no name")
	}
	for _, name := range names {
		if !instance.ValidName(name) {
			return instance.Instance{}, fmt.Errorf("%s is not a DNS name", text.Quote(name))
		}
	}
	private, privateErr := instance.ParseAddresses(slices.Concat(m.Addresses, m.PrivateIPs)...)
	public, publicErr := instance.ParseAddresses(m.PublicIPs...)
	return instance.Instance{
		Cloud:      instance.Static,
		ID:         cmp.Or(m.ID, names[0]),
		ProviderID: m.ProviderID,
		State:      instance.Running,
		Names:      names,
		Domains:    domains,
		PrivateIPs: private,
		PublicIPs:  public,
		Tags:       m.Tags,
	}, cmp.Or(privateErr, publicErr)
}
