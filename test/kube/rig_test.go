// Package kube runs the manifests of images/kubernetes on a real kubelet, in
// namespaces where the API server enforces the restricted Pod Security Standard.
package kube

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"entry/test/leaks"
	"entry/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

var (
	clusterMu sync.Mutex
	cluster   *rig.Cluster
)

// sharedCluster holds images under the names that the manifests use.
func sharedCluster(t *testing.T) *rig.Cluster {
	clusterMu.Lock()
	defer clusterMu.Unlock()
	if cluster == nil {
		docker := rig.Docker(t)
		docker.ImportEntry(t, "entry")
		docker.Run(t, "tag", rig.BaseImage, "busybox:1.37").OK(t)
		cluster = rig.NewClusterWithAccounts(t, "entry:latest", "busybox:1.37")
		cluster.AddSeccompProfile(t, "no-landlock.json", leaks.NoLandlock)
	}
	return cluster
}

// space is a restricted namespace with the Secret of the manifests, and at most one pod.
type space struct {
	t               *testing.T
	cluster         *rig.Cluster
	name, pod       string
	database, other string // the values of DATABASE_URL, which is granted, and of BILLING_TOKEN
}

func newSpace(t *testing.T) *space {
	t.Parallel()
	s := &space{t: t, cluster: sharedCluster(t), name: strings.ToLower(rig.Canary()), other: rig.Canary()}
	s.kubectl("create", "namespace", s.name).OK(t)
	s.kubectl("label", "namespace", s.name, "pod-security.kubernetes.io/enforce=restricted").OK(t)
	s.cluster.AddAccount(t, s.name)
	s.rotate()
	return s
}

func (s *space) kubectl(args ...string) rig.Result {
	s.t.Helper()
	return s.cluster.Kubectl(s.t, append([]string{"--namespace", s.name}, args...)...)
}

func (s *space) apply(manifest string) rig.Result {
	s.t.Helper()
	return s.kubectl("apply", "--filename", rig.Write(s.t, rig.Dir(s.t)+"/manifest.yaml", manifest, 0o644))
}

// rotate gives DATABASE_URL a new value.
func (s *space) rotate() {
	s.database = rig.Canary()
	data := "{DATABASE_URL: " + s.database + ", BILLING_TOKEN: " + s.other + "}"
	s.apply("---\n{apiVersion: v1, kind: Secret, metadata: {name: app}, stringData: " + data + "}").OK(s.t)
}

// manifest returns a shipped manifest, with the first of each pair of texts replaced once by the second.
func manifest(t *testing.T, name string, edits ...string) string {
	data, err := os.ReadFile(filepath.Join(rig.Root(), "images/kubernetes", name+".yaml"))
	rig.Must(t, err)
	text := string(data)
	for ; len(edits) > 0; edits = edits[2:] {
		has(t, text, edits[0])
		text = strings.Replace(text, edits[0], edits[1], 1)
	}
	return text
}

// start runs the pod of a manifest, and waits until it is ready.
func (s *space) start(name string, edits ...string) {
	s.t.Helper()
	s.pod = name
	s.apply(manifest(s.t, name, edits...)).OK(s.t)
	s.cluster.Schedule(s.t, s.name, name)
	if s.kubectl("wait", "--for=condition=Ready", "--timeout", (2*rig.Patience).String(), "pod/"+name).Code != 0 {
		description := s.kubectl("describe", "pod").Output()
		logs := s.kubectl("logs", name, "--all-containers").Output()
		s.t.Fatalf("the pod is not ready:\n%s%s", description, logs)
	}
}

func (s *space) exec(container string, argv ...string) rig.Result {
	s.t.Helper()
	return s.kubectl(append([]string{"exec", s.pod, "--container", container, "--"}, argv...)...)
}

// awaitLog waits until a container's log holds text so many times, and returns the log.
func (s *space) awaitLog(container, text string, times int) (log string) {
	s.t.Helper()
	rig.Eventually(s.t, text+" from "+container, func() bool {
		log = s.kubectl("logs", s.pod, "--container", container).Output()
		return strings.Count(log, text) >= times
	})
	return log
}

// awaitRestart waits until a container has restarted once. list is containerStatuses or initContainerStatuses.
func (s *space) awaitRestart(list, name string) {
	s.t.Helper()
	condition := "--for=jsonpath={.status." + list + `[?(@.name=="` + name + `")].restartCount}=1`
	s.kubectl("wait", condition, "--timeout", rig.Patience.String(), "pod/"+s.pod).OK(s.t)
}

var has, lacks = rig.Has, rig.Lacks
