package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodevouch/nodevouch/pkg/expiry"
)

var (
	secrets            = resource{version: "v1", plural: "secrets"}
	configMaps         = resource{version: "v1", plural: "configmaps"}
	routes             = resource{group: "route.openshift.io", version: "v1", plural: "routes", json: true}
	mutatingWebhooks   = resource{group: "admissionregistration.k8s.io", version: "v1", plural: "mutatingwebhookconfigurations", json: true}
	validatingWebhooks = resource{group: "admissionregistration.k8s.io", version: "v1", plural: "validatingwebhookconfigurations", json: true}
	apiServices        = resource{group: "apiregistration.k8s.io", version: "v1", plural: "apiservices", json: true}
	crds               = resource{group: "apiextensions.k8s.io", version: "v1", plural: "customresourcedefinitions", json: true}
)

// Holder is an object that may hold certificates.
type Holder struct {
	Namespace, Name     string
	Labels, Annotations map[string]string
	// OwnerConfigMaps names the ConfigMaps that own it.
	OwnerConfigMaps []string
	// Values are in the order of their keys. None is empty.
	Values []Value
}

// Value is one key or field of a Holder.
type Value struct {
	Key  string
	Data []byte
}

func newHolder(meta *metav1.ObjectMeta, values map[string][]byte) Holder {
	h := Holder{Namespace: meta.Namespace, Name: meta.Name, Labels: meta.Labels, Annotations: meta.Annotations}
	for _, owner := range meta.OwnerReferences {
		if owner.Kind == "ConfigMap" {
			h.OwnerConfigMaps = append(h.OwnerConfigMaps, owner.Name)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if len(values[key]) > 0 {
			h.Values = append(h.Values, Value{key, values[key]})
		}
	}
	return h
}

// Holders calls each for the objects of a source, one at a time and perhaps
// twice for one. An API that the cluster lacks has none. An empty namespace means all.
func (c *Client) Holders(ctx context.Context, source expiry.Source, namespace string, each func(Holder)) error {
	switch source {
	case expiry.Secret:
		return listServed(ctx, c, secrets, namespace, func(s *corev1.Secret) { each(newHolder(&s.ObjectMeta, s.Data)) })
	case expiry.ConfigMap:
		return listServed(ctx, c, configMaps, namespace, func(m *corev1.ConfigMap) {
			values := make(map[string][]byte, len(m.Data)+len(m.BinaryData))
			maps.Copy(values, m.BinaryData)
			for key, value := range m.Data {
				values[key] = []byte(value)
			}
			each(newHolder(&m.ObjectMeta, values))
		})
	}
	r, ok := map[expiry.Source]resource{
		expiry.Route: routes, expiry.MutatingWebhook: mutatingWebhooks, expiry.ValidatingWebhook: validatingWebhooks,
		expiry.APIService: apiServices, expiry.CRD: crds,
	}[source]
	if !ok {
		return fmt.Errorf("%s is not a kind of object", source)
	}
	return listServed(ctx, c, r, namespace, func(b *bundled) {
		each(newHolder(&metav1.ObjectMeta{Namespace: b.Metadata.Namespace, Name: b.Metadata.Name}, b.values()))
	})
}

// bundled has the certificate fields of all the kinds that are read as JSON. A Route's key is left unread.
type bundled struct {
	Metadata struct{ Namespace, Name string }
	Webhooks []struct {
		Name         string
		ClientConfig clientConfig
	}
	Spec struct {
		CABundle   []byte
		Conversion struct {
			Webhook             struct{ ClientConfig clientConfig }
			WebhookClientConfig clientConfig // v1beta1
		}
		TLS struct{ Certificate, CACertificate, DestinationCACertificate string }
	}
}

type clientConfig struct{ CABundle []byte }

func (b *bundled) values() map[string][]byte {
	values := map[string][]byte{
		"caBundle":                 b.Spec.CABundle,
		"conversion webhook":       slices.Concat(b.Spec.Conversion.Webhook.ClientConfig.CABundle, b.Spec.Conversion.WebhookClientConfig.CABundle),
		"certificate":              []byte(b.Spec.TLS.Certificate),
		"caCertificate":            []byte(b.Spec.TLS.CACertificate),
		"destinationCACertificate": []byte(b.Spec.TLS.DestinationCACertificate),
	}
	for _, webhook := range b.Webhooks {
		// v1beta1 let two webhooks have one name.
		values[webhook.Name] = append(values[webhook.Name], webhook.ClientConfig.CABundle...)
	}
	return values
}
