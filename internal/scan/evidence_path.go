package scan

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/nodevouch/nodevouch/pkg/expiry"
)

// originByFolder is in order: the first that a path contains decides.
var originByFolder = []struct {
	folder string
	origin expiry.Origin
}{
	{"/etc/kubernetes/pki/", expiry.FromKubeadm},
	{"/rancher/k3s/", expiry.FromK3s},
	{"/rancher/rke2/", expiry.FromRKE2},
	{"/named_certificates/", ""}, // the administrator's own
	{"/etc/origin/master/master.etcd-", expiry.FromOpenShift3Etcd},
	{"/etc/origin/", expiry.FromOpenShift3},
}

var trustBundlePaths = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/ssl/certs/ca-bundle.", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
	"/etc/pki/tls/certs/ca-bundle.", "/etc/pki/tls/cert.pem", "/etc/pki/ca-trust/extracted/", "/java/cacerts", "/lib/security/cacerts",
	"/usr/share/ca-certificates/mozilla/", "/usr/share/pki/ca-trust-source/", "/configmaps/trusted-ca-bundle/",
}

var (
	kubeletFile    = regexp.MustCompile(`^(kubelet-(?:client|server))-(current|updated|\d{4}(?:-\d\d){5})\.pem$`)
	revisionFolder = regexp.MustCompile(`^(.*/static-pod-resources)/([a-z-]+)-pod-(\d+)/`)
)

// evidenceAt says what a path tells of the certificates in its file.
func (f *files) evidenceAt(path string) evidence {
	if f.disk == "" {
		path, _ = filepath.Abs(path) // it fails only without a working folder, and then nothing is known
	}
	dir, name := filepath.Split(path)
	if m := kubeletFile.FindStringSubmatch(name); m != nil {
		current := dir + m[1] + "-current.pem"
		switch {
		case f.disk.same(path, current):
			return issuedBy(expiry.FromKubelet)
		case f.disk.exists(current):
			return always(expiry.Sighting{Standing: expiry.OldKubeletFile})
		}
	}
	switch {
	case name == "kubelet.crt" && f.disk.exists(dir+"kubelet-server-current.pem"):
		return always(expiry.Sighting{Standing: expiry.OldKubeletFile})
	case name == "kubelet.crt" && strings.HasSuffix(dir, "/kubelet/pki/"):
		return always(expiry.Sighting{Origin: expiry.FromKubeletItself})
	case f.inOldRevision(path):
		return always(expiry.Sighting{Standing: expiry.OldRevision})
	case f.inTrustStore(path):
		return trustBundle
	case strings.HasSuffix(path, "/etc/kubernetes/kubelet.conf"):
		return always(expiry.Sighting{Origin: expiry.FromKubeletConf})
	case strings.HasSuffix(dir, "/etc/kubernetes/") && strings.HasSuffix(name, ".conf"):
		return always(expiry.Sighting{Origin: expiry.FromKubeadm})
	case strings.HasPrefix(path, "/etc/etcd/") && f.disk.exists(f.originDir()):
		return always(expiry.Sighting{Origin: expiry.FromOpenShift3Etcd})
	}
	for _, known := range originByFolder {
		if strings.Contains(path, known.folder) {
			return always(expiry.Sighting{Origin: known.origin})
		}
	}
	return byContent
}

// inTrustStore follows links only in /etc/ssl/certs, where Debian has one for each root beside the host's own certificates.
func (f *files) inTrustStore(path string) bool {
	var target string
	if strings.Contains(path, "/etc/ssl/certs/") {
		target, _ = f.disk.resolve(path) // the file was just read
	}
	return slices.ContainsFunc(trustBundlePaths, func(bundle string) bool { return strings.Contains(path, bundle) || strings.Contains(target, bundle) })
}

func (f *files) inOldRevision(path string) bool {
	if !strings.Contains(path, "-pod-") {
		return false
	}
	m := revisionFolder.FindStringSubmatch(path)
	if m == nil {
		return false
	}
	resources, component := m[1], m[2]
	key := resources + "/" + component
	f.revisionsMu.Lock()
	defer f.revisionsMu.Unlock()
	if _, known := f.revisions[key]; !known {
		f.revisions[key] = f.runningRevision(resources, component)
	}
	revision, _ := strconv.Atoi(m[3])
	return revision < f.revisions[key]
}

// runningRevision is the one that the static pod's manifest mounts, or else the highest on the disk.
func (f *files) runningRevision(resources, component string) (revision int) {
	mention := regexp.MustCompile(component + `-pod-(\d+)`)
	manifest, _ := f.disk.read(filepath.Join(resources, "..", "manifests", component+"-pod.yaml"))
	if m := mention.FindSubmatch(manifest); m != nil {
		revision, _ = strconv.Atoi(string(m[1]))
		return revision
	}
	names, _ := f.disk.names(resources)
	for _, name := range names {
		if number, ok := strings.CutPrefix(name, component+"-pod-"); ok {
			n, _ := strconv.Atoi(number)
			revision = max(revision, n)
		}
	}
	return revision
}
