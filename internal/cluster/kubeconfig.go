package cluster

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nodevouch/nodevouch/internal/fault"
	"github.com/nodevouch/nodevouch/internal/text"
)

// Loader reads the cluster's address and credential afresh.
type Loader func(context.Context) (*rest.Config, error)

// FromFile loads a kubeconfig. Without a path it looks where kubectl does, and then for a pod's service account.
func FromFile(path, contextName string) Loader {
	return func(context.Context) (*rest.Config, error) {
		rules := clientcmd.NewDefaultClientConfigLoadingRules()
		rules.ExplicitPath, rules.MigrationRules = path, nil
		overrides := &clientcmd.ConfigOverrides{CurrentContext: contextName}
		config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).ClientConfig()
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil, fault.Setupf("there is no kubeconfig at %s; check --kubeconfig", path)
		case clientcmd.IsEmptyConfig(err) && path == "":
			return nil, fault.Setupf("no kubeconfig was found; give --kubeconfig or set KUBECONFIG")
		}
		return config, unusable(err)
	}
}

// FromSecret loads a kubeconfig that read fetches.
func FromSecret(read func(context.Context) ([]byte, error), contextName string) Loader {
	return func(ctx context.Context) (*rest.Config, error) {
		data, err := read(ctx)
		if err != nil {
			return nil, err
		}
		parsed, err := clientcmd.Load(text.Decode(data))
		if err != nil {
			return nil, unusable(err)
		}
		for _, user := range parsed.AuthInfos {
			// Whoever can write the secret must not thereby run programs here, or have files sent out.
			if user.Exec != nil || user.TokenFile != "" {
				return nil, fault.Setupf("a kubeconfig from a secret may name no program or token file; embed a token or a certificate")
			}
		}
		config, err := clientcmd.NewNonInteractiveClientConfig(*parsed, contextName, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
		return config, unusable(err)
	}
}

func unusable(err error) error {
	switch {
	case err == nil:
		return nil
	case clientcmd.IsEmptyConfig(err):
		return fault.Setupf("the kubeconfig selects no cluster; give --context, or set its current-context")
	case strings.Contains(err.Error(), "duplicate name"):
		// client-go's words go on to print every entry, with its token.
		return fault.Setupf("the kubeconfig has two entries of one name; remove one")
	}
	return fault.Setupf("the kubeconfig cannot be used (%s); check --kubeconfig and --context", text.Line(text.Cut(err.Error(), 300)))
}
