package scan

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nodevouch/nodevouch/internal/text"
	"github.com/nodevouch/nodevouch/pkg/expiry"
)

// DefaultOriginDir is where OpenShift 3 keeps its configuration.
const DefaultOriginDir = "/etc/origin"

// hostPlaces are read if they exist. Only the last part of one may have a *.
var hostPlaces = []string{
	// kubeadm, and kubespray's name for its folder
	"/etc/kubernetes/pki", "/etc/kubernetes/ssl", "/etc/kubernetes/*.conf",
	// OpenShift 4
	"/etc/kubernetes/static-pod-resources", "/etc/kubernetes/kubeconfig", "/etc/kubernetes/*.crt",
	// any kubelet
	"/var/lib/kubelet/pki", "/var/lib/kubelet/kubeconfig",
	// k3s and RKE2
	"/var/lib/rancher/k3s/server/tls", "/var/lib/rancher/k3s/agent/*.crt", "/etc/rancher/k3s/k3s.yaml",
	"/var/lib/rancher/rke2/server/tls", "/var/lib/rancher/rke2/agent/*.crt", "/etc/rancher/rke2/rke2.yaml",
}

var kubeadmConfigs = []string{"admin.conf", "super-admin.conf", "controller-manager.conf", "scheduler.conf", "kubelet.conf"}

// anchors hold the CAs that an administrator added to the system's trust bundle, where a long-lived one passes for public.
var anchors = []string{"/etc/pki/ca-trust/source/anchors", "/usr/local/share/ca-certificates"}

// HostName returns the name that the disk mounted at root gives its host, or "".
func HostName(root string) string {
	root, _ = filepath.Abs(root)
	data, _ := disk(root).read("/etc/hostname")
	name, _, _ := strings.Cut(string(text.Decode(data)), "\n")
	return strings.TrimSpace(name)
}

func (f *files) originDir() string { return cmp.Or(f.OriginDir, DefaultOriginDir) }

func (f *files) visitHost(ctx context.Context) {
	origin := f.originDir()
	known := false
	for _, pattern := range slices.Concat(hostPlaces, []string{origin + "/master/*.kubeconfig", origin + "/node/*.kubeconfig", origin + "/node/certificates"}) {
		for _, path := range f.match(pattern) {
			known = true
			// Each must hold a certificate, but for the like of cloud.conf.
			f.visit(ctx, path, !strings.HasSuffix(path, ".conf") || slices.Contains(kubeadmConfigs, filepath.Base(path)))
		}
	}
	for _, config := range []struct {
		pattern string
		read    func(ctx context.Context, path string, data []byte) error
	}{
		{origin + "/master/master-config.yaml", f.readOriginConfig},
		{origin + "/node/node-config.yaml", f.readOriginConfig},
		{origin + "/node/bootstrap-node-config.yaml", f.readOriginConfig},
		{"/etc/etcd/etcd.conf", f.readEtcdConf},
		{"/etc/kubernetes/manifests/*.yaml", f.readPaths},
		{"/var/lib/kubelet/config.yaml", f.readPaths},
	} {
		for _, path := range f.match(config.pattern) {
			known = true
			if data, err := f.disk.read(path); err != nil {
				f.failed(atPath(path), err)
			} else if len(bytes.TrimSpace(data)) == 0 {
				f.problem(atPath(path), expiry.NoCertificate, emptyFile)
			} else if err := config.read(ctx, path, text.Decode(data)); err != nil {
				f.problem(atPath(path), yamlReason(err), "it is %v, so certificates that it names may have been missed", err)
			}
		}
	}
	if !known {
		f.problem(expiry.Location{Source: expiry.File, Detail: "--host"}, expiry.NothingFound,
			"this host has no files of OpenShift, kubeadm, k3s, RKE2 or a kubelet; check --root, or name the paths")
		return
	}
	for _, dir := range anchors {
		for _, path := range f.match(dir) {
			f.visit(ctx, path, false)
		}
	}
}

// match lists the folder rather than ask for the name, so that a dangling link is found, and then reported.
func (f *files) match(pattern string) (paths []string) {
	dir, base := filepath.Split(filepath.Clean(pattern))
	names, err := f.disk.names(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		f.failed(atPath(filepath.Clean(dir)), err)
	}
	for _, name := range names {
		if ok, _ := filepath.Match(base, name); ok {
			paths = append(paths, dir+name)
		}
	}
	return paths
}
