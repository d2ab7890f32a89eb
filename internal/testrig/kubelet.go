package testrig

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// Node is a throwaway containerd with a standalone kubelet, in private
// namespaces. Its pods need hostNetwork: true and imagePullPolicy: Never, and
// cannot name Secrets or ConfigMaps: use env values and hostPath volumes.
type Node struct {
	Containerd string // the socket; pods are in the namespace k8s.io
	Pid        int    // a process in the node's namespaces, for nsenter
	dir        string
}

const pauseImage = "local.test/pause:1"

const nodeScript = `
mount --make-rshared /
mkdir -p pods cni /var/lib/kubelet /var/log/containers
for dir in /var/lib/kubelet /var/log/containers; do mount -t tmpfs tmpfs "$dir"; done
# The kubelet would set these for the whole machine. Show it files that hold what it wants.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$(mktemp -p .); echo "${setting#*=}" >"$file"; mount --bind "$file" "/proc/sys/${setting%=*}"
done
# A node needs an address besides loopback. This link leads nowhere.
ip link add node0 type veth peer name node1; ip addr add 10.99.0.1/24 dev node0; ip link set node0 up; ip link set node1 up
echo '{"cniVersion":"0.4.0","name":"test","plugins":[{"type":"loopback"}]}' >cni/10.conflist
cat >containerd.toml <<END
version = 2
root = "$PWD/root"
state = "$PWD/state"
grpc.address = "$PWD/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "` + pauseImage + `"
restrict_oom_score_adj = true
cni = { bin_dir = "/usr/lib/cni", conf_dir = "$PWD/cni" }
END
cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
staticPodPath: $PWD/pods
podLogsDir: $PWD/logs
containerRuntimeEndpoint: unix://$PWD/containerd.sock
authentication: {anonymous: {enabled: false}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
enableServer: false
healthzPort: 0
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
failCgroupV1: false
makeIPTablesUtilChains: false
oomScoreAdj: 0
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: "0%", nodefs.available: "0%", imagefs.available: "0%"}
END
containerd --config containerd.toml &
until [ -S containerd.sock ]; do sleep 0.05; done
ctr --address containerd.sock --namespace k8s.io images import pause.tar
touch ready
kubelet --config kubelet.yaml --root-dir "$PWD/kubelet" --cert-dir "$PWD/certs" --node-ip 10.99.0.1 --hostname-override node`

// Kubelet starts a node that lasts until the package's tests end. It holds
// BaseImage, and the named images of the package's Docker engine.
func Kubelet(t testing.TB, images ...string) *Node {
	t.Helper()
	Need(t, "kubelet", "containerd", "ctr", "nsenter", "/usr/lib/cni/loopback")
	docker := Docker(t)
	dir, err := os.MkdirTemp(scratch(), "node")
	Must(t, err)
	template := docker.Run(t, "create", BaseImage, "sleep", "86400").OK(t)
	docker.Run(t, "commit", template, pauseImage).OK(t)
	docker.Run(t, "rm", template).OK(t)
	docker.Run(t, append([]string{"save", "--output", dir + "/pause.tar", pauseImage, BaseImage}, images...)...).OK(t)

	n := &Node{Containerd: dir + "/containerd.sock", Pid: Isolate(t, dir, nodeScript), dir: dir}
	Eventually(t, "containerd; see "+dir+"/log", func() bool { _, err := os.Stat(dir + "/ready"); return err == nil })
	return n
}

// Ctr runs a ctr command in the namespace of the pods.
func (n *Node) Ctr(t testing.TB, args ...string) Result {
	t.Helper()
	return Run(t, Command(t, nil, append([]string{"ctr", "--address", n.Containerd, "--namespace", "k8s.io"}, args...)...))
}

// Import loads an image archive.
func (n *Node) Import(t testing.TB, archive string) {
	t.Helper()
	n.Ctr(t, "images", "import", archive).OK(t)
}

// Enter runs a command in the node's network, mount and PID namespaces.
func (n *Node) Enter(t testing.TB, argv ...string) Result {
	t.Helper()
	return Run(t, Command(t, nil, append([]string{"nsenter", "--target", strconv.Itoa(n.Pid), "--net", "--mount", "--pid"}, argv...)...))
}

// Apply starts the pod of a manifest, and returns a function that deletes it.
// The end of the test deletes it too.
func (n *Node) Apply(t testing.TB, manifest string) (remove func()) {
	t.Helper()
	// Renamed into place, so that the kubelet never reads half of it.
	name := Canary() + ".yaml"
	file := filepath.Join(n.dir, "pods", name)
	Must(t, os.Rename(Write(t, filepath.Join(n.dir, name), manifest, 0o644), file))
	remove = func() { _ = os.Remove(file) }
	t.Cleanup(remove)
	return remove
}

// Log returns what a pod's container has written so far, over all its restarts.
func (n *Node) Log(t testing.TB, pod, container string) string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(n.dir, "logs", "*_"+pod+"-node_*", container, "*.log"))
	Must(t, err)
	var log strings.Builder
	for _, file := range files {
		content, _ := os.ReadFile(file) // the kubelet may have just removed it
		for line := range strings.Lines(string(content)) {
			if fields := strings.SplitN(line, " ", 4); len(fields) == 4 { // time, stream, tag, text
				log.WriteString(fields[3])
			}
		}
	}
	return log.String()
}

// AwaitLog waits until the log of a pod's container holds text, and returns the log.
func (n *Node) AwaitLog(t testing.TB, pod, container, text string) (log string) {
	t.Helper()
	Eventually(t, strconv.Quote(text)+" from "+pod+"; see "+n.dir+"/log", func() bool {
		log = n.Log(t, pod, container)
		return strings.Contains(log, text)
	})
	return log
}

// Spec returns the path of the config.json of a pod's running container.
func (n *Node) Spec(t testing.TB, pod, container string) string {
	t.Helper()
	id := n.Ctr(t, "containers", "list", "--quiet",
		`labels."io.kubernetes.pod.name"==`+pod+`-node,labels."io.kubernetes.container.name"==`+container).OK(t)
	return filepath.Join(n.dir, "state/io.containerd.runtime.v2.task/k8s.io", id, "config.json")
}
