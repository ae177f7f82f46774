package scan

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/nodevouch/nodevouch/internal/cluster"
	"github.com/nodevouch/nodevouch/internal/text"
	"github.com/nodevouch/nodevouch/pkg/certs"
	"github.com/nodevouch/nodevouch/pkg/expiry"
)

// Past this, key stores are opened as they come.
const maxKeyStoreBytes = 32 << 20

// objects is the scan of one list.
type objects struct {
	*scanner
	source   expiry.Source
	renewals map[string]cluster.Renewal

	taken int

	// Opening a key store can take seconds, and the API server gives a page a minute, so those wait for the end of the list.
	keyStores     map[string]cluster.Holder // by name, since a list that starts anew repeats them
	keyStoreBytes int

	// Whether a revision is old shows only at the end of the list.
	revisions []revision
	latest    map[string]int // by namespace
}

type revision struct {
	namespace string
	number    int
	at        expiry.Location
	found     certs.Found
}

func (o *objects) take(h cluster.Holder) {
	o.taken++
	if o.keyStoreBytes > maxKeyStoreBytes || !slices.ContainsFunc(h.Values, func(v cluster.Value) bool { return certs.IsPKCS12(v.Data) }) {
		o.read(h)
		return
	}
	name := path.Join(h.Namespace, h.Name)
	o.keyStoreBytes += size(h) - size(o.keyStores[name])
	o.keyStores[name] = h
}

func size(h cluster.Holder) (bytes int) {
	for _, v := range h.Values {
		bytes += len(v.Data)
	}
	return bytes
}

func (o *objects) read(h cluster.Holder) {
	name := path.Join(h.Namespace, h.Name)
	number := revisionOf(h)
	if number > o.latest[h.Namespace] {
		o.latest[h.Namespace] = number
	}
	keep := func(detail string, found certs.Found, tell evidence) {
		at := expiry.Location{Source: o.source, Name: name, Detail: detail}
		if number == 0 {
			o.record(at, found, tell)
		} else if !empty(found) {
			o.revisions = append(o.revisions, revision{h.Namespace, number, at, found})
		}
	}
	passwords := append(passwordsIn(h), o.Passwords...)

	for _, v := range h.Values {
		// One that does not parse is a template or a script; the decoder still finds what it embeds.
		references, _, _ := readKubeconfig(text.Decode(v.Data))
		var parts []certs.Found
		for n, r := range references {
			// A path means nothing outside the pod that mounts it.
			parts = append(parts, certs.Decode([]byte(r.data), passwords))
			keep(v.Key+": "+r.detail, parts[n], byContent)
		}
		found := besides(certs.Decode(v.Data, passwords), parts)
		if !empty(found) {
			keep(v.Key, found, o.evidenceIn(h, name, v.Key))
		} else if o.source == expiry.Secret && v.Key == "tls.crt" {
			o.expect(expiry.Location{Source: o.source, Name: name, Detail: v.Key}, v.Data, byContent)
		}
	}
}

// passwordsIn finds the password that operators such as Strimzi keep beside a key store.
func passwordsIn(h cluster.Holder) (passwords []string) {
	const most, longest = 8, 256
	for _, v := range h.Values {
		if strings.Contains(strings.ToLower(v.Key), "pass") && len(v.Data) <= longest && len(passwords) < most {
			passwords = append(passwords, strings.TrimRight(string(v.Data), "\r\n"))
		}
	}
	return passwords
}

// finish does what had to wait for the end of the list.
func (o *objects) finish(ctx context.Context) {
	for _, h := range o.keyStores {
		if ctx.Err() == nil {
			o.read(h)
		}
	}
	for _, r := range o.revisions {
		if r.number < o.latest[r.namespace] {
			o.record(r.at, r.found, always(expiry.Sighting{Standing: expiry.OldRevision}))
		} else {
			o.record(r.at, r.found, byContent)
		}
	}
}
