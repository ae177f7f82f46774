package scan

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nodevouch/nodevouch/internal/text"
)

// Parsing YAML takes some fifty times its size in memory.
const maxYAMLBytes = 4 << 20

// reference is a certificate that a configuration holds or names.
type reference struct {
	detail string
	// data wins over path, as it does for kubectl.
	data, path string
}

// newReference takes for data what was pasted where a path belongs. As a path it would be shown, key and all.
func newReference(detail, data, path string) reference {
	const longestPath = 400
	if data == "" && (len(path) > longestPath || strings.ContainsAny(path, "\r\n") || strings.Contains(path, "-BEGIN ") || strings.HasPrefix(path, "LS0t")) {
		data = path
	}
	return reference{text.Cut(detail, 200), data, path}
}

var kubeconfigSection = regexp.MustCompile(`(?m)((^|\r)[ \t]*|[{,]\s*")(clusters|users)"?\s*:`)

// readKubeconfig returns the certificates of every user and every cluster. It
// reads plain YAML: client-go would refuse a repeated name, and could be led to run a plugin.
func readKubeconfig(data []byte) (references []reference, isKubeconfig bool, err error) {
	has := func(s string) bool { return bytes.Contains(data, []byte(s)) }
	namesCertificates := has("certificate-authority") || has("client-certificate")
	if !namesCertificates && !has("contexts") || !kubeconfigSection.Match(data) {
		return nil, false, nil
	}
	type kubeconfig struct {
		Clusters []struct {
			Name    string
			Cluster *struct {
				Path string `yaml:"certificate-authority"`
				Data string `yaml:"certificate-authority-data"`
			}
		}
		Users []struct {
			Name string
			User *struct {
				Path string `yaml:"client-certificate"`
				Data string `yaml:"client-certificate-data"`
			}
		}
	}
	err = eachDocument(data, func(k *kubeconfig) {
		for _, c := range k.Clusters {
			isKubeconfig = isKubeconfig || c.Cluster != nil
			if c.Cluster != nil && c.Cluster.Data+c.Cluster.Path != "" {
				references = append(references, newReference("cluster "+c.Name, c.Cluster.Data, c.Cluster.Path))
			}
		}
		for _, u := range k.Users {
			isKubeconfig = isKubeconfig || u.User != nil
			if u.User != nil && u.User.Data+u.User.Path != "" {
				references = append(references, newReference("user "+u.Name, u.User.Data, u.User.Path))
			}
		}
	})
	if !namesCertificates {
		err = nil // nothing can have been lost
	}
	return references, isKubeconfig, err
}

var errorLine = regexp.MustCompile(`line \d+`)

// eachDocument decodes YAML or JSON. Its errors give the line but not the library's words, which can quote a token.
func eachDocument[T any](data []byte, each func(*T)) error {
	if len(data) > maxYAMLBytes {
		return text.TooLarge(maxYAMLBytes)
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		document := new(T)
		err := decoder.Decode(document)
		if errors.Is(err, io.EOF) {
			return nil
		}
		each(document) // what was read before an error still counts
		if err == nil {
			continue
		}
		cause := "not valid YAML"
		if strings.Contains(err.Error(), "already defined") {
			cause = "not valid YAML, as a key is repeated"
		} else if errors.As(err, new(*yaml.TypeError)) {
			cause = "not of the expected shape"
		}
		if line := errorLine.FindString(err.Error()); line != "" {
			return fmt.Errorf("%s at %s", cause, line)
		}
		return errors.New(cause)
	}
}
