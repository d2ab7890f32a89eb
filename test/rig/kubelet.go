package rig

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// Node is a throwaway containerd with a kubelet, in private namespaces. It can pull
// no image. Its static pods cannot name Secrets or ConfigMaps; those of a Cluster can.
type Node struct {
	pid int // a process in the node's namespaces
	dir string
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
ip link add node0 type veth peer name node1; ip addr add 10.99.0.1/24 dev node0
ip link set node0 up; ip link set node1 up
echo '{"cniVersion": "0.4.0", "name": "test", "plugins": [{"type": "ptp",
  "ipam": {"type": "host-local", "subnet": "10.98.0.0/24", "dataDir": "/run/addresses"}}]}' >cni/10.conflist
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
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
syncFrequency: 1s
resolvConf: ""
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
ctr --address containerd.sock --namespace k8s.io images import images.tar
touch ready
kubelet --config kubelet.yaml --root-dir "$PWD/kubelet" --cert-dir "$PWD/certs" \
  --node-ip 10.99.0.1 --hostname-override node \
  ${KUBECONFIG:+--kubeconfig "$KUBECONFIG"}`

// Kubelet starts a node that holds BaseImage and lasts until the package's tests end.
func Kubelet(t testing.TB) *Node {
	t.Helper()
	return startNode(t, "", nil)
}

// startNode runs a script before the node's own, and loads images of the package's Docker engine.
func startNode(t testing.TB, before string, images []string) *Node {
	t.Helper()
	Need(t, "kubelet", "containerd", "ctr", "nsenter", "/usr/lib/cni/ptp")
	docker := Docker(t)
	dir, err := os.MkdirTemp(scratch(), "node")
	Must(t, err)
	template := docker.Run(t, "create", BaseImage, "sleep", "86400").OK(t)
	docker.Run(t, "commit", template, pauseImage).OK(t)
	docker.Run(t, "rm", template).OK(t)
	docker.Run(t, append([]string{"save", "--output", dir + "/images.tar", pauseImage, BaseImage}, images...)...).OK(t)

	n := &Node{Isolate(t, dir, before+nodeScript), dir}
	Eventually(t, "containerd; see "+dir+"/log", func() bool { _, err := os.Stat(dir + "/ready"); return err == nil })
	return n
}

// Enter runs a command in the node's network, mount and PID namespaces.
func (n *Node) Enter(t testing.TB, argv ...string) Result {
	t.Helper()
	enter := []string{"nsenter", "--target", strconv.Itoa(n.pid), "--net", "--mount", "--pid"}
	return Run(t, Command(t, nil, append(enter, argv...)...))
}

// Apply starts the static pod of a manifest. The end of the test deletes it.
func (n *Node) Apply(t testing.TB, manifest string) {
	t.Helper()
	// Renamed into place, so that the kubelet never reads half of it.
	name := Canary() + ".yaml"
	file := filepath.Join(n.dir, "pods", name)
	Must(t, os.Rename(Write(t, filepath.Join(n.dir, name), manifest, 0o644), file))
	t.Cleanup(func() { _ = os.Remove(file) })
}

// log returns what a static pod's container has written so far, over all its restarts.
func (n *Node) log(t testing.TB, pod, container string) string {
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
		log = n.log(t, pod, container)
		return strings.Contains(log, text)
	})
	return log
}

// Spec returns the path of the config.json of a pod's running container.
func (n *Node) Spec(t testing.TB, pod, container string) string {
	t.Helper()
	id := n.Enter(t, "ctr", "--address", n.dir+"/containerd.sock", "--namespace", "k8s.io",
		"containers", "list", "--quiet",
		`labels."io.kubernetes.pod.name"==`+pod+`-node,labels."io.kubernetes.container.name"==`+container).OK(t)
	return filepath.Join(n.dir, "state/io.containerd.runtime.v2.task/k8s.io", id, "config.json")
}
