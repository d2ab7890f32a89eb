package rig

import (
	"fmt"
	"strings"
	"testing"
)

// Cluster is a Node with an API server, so that manifests pass real admission
// and mount real Secrets. It has no scheduler and no controller: see Schedule.
type Cluster struct{ node *Node }

const controlPlaneScript = `
export KUBECONFIG=$PWD/kubeconfig
token=$(openssl rand -hex 16); echo "$token,admin,admin,system:masters" >tokens.csv
openssl ecparam -name prime256v1 -genkey -noout -out accounts.key
cat >kubeconfig <<END
---
{apiVersion: v1, kind: Config, current-context: test, contexts: [{name: test, context: {cluster: test, user: admin}}],
 clusters: [{name: test, cluster: {server: "https://127.0.0.1:6443", certificate-authority: "$PWD/api/apiserver.crt"}}],
 users: [{name: admin, user: {token: "$token"}}]}
END
etcd --data-dir /run/etcd &
kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir api --token-auth-file tokens.csv \
  --bind-address 127.0.0.1 --advertise-address 10.99.0.1 --service-cluster-ip-range 10.97.0.0/24 \
  --service-account-issuer test --service-account-key-file accounts.key \
  --service-account-signing-key-file accounts.key \
  --disable-admission-plugins ServiceAccount --kubelet-preferred-address-types InternalIP &
until [ -s api/apiserver.crt ]; do sleep 0.05; done`

// NewCluster starts a cluster that lasts until the package's tests end. It holds
// the named images of the package's Docker engine.
func NewCluster(t testing.TB, images ...string) *Cluster {
	t.Helper()
	return newCluster(t, controlPlaneScript, images)
}

// NewClusterWithAccounts is NewCluster with service accounts mounted into pods. Each namespace needs AddAccount.
func NewClusterWithAccounts(t testing.TB, images ...string) *Cluster {
	t.Helper()
	return newCluster(t, strings.Replace(controlPlaneScript, "--disable-admission-plugins ServiceAccount", "", 1), images)
}

// AddAccount gives a namespace what a controller would: its default service account, and the cluster's certificate.
func (c *Cluster) AddAccount(t testing.TB, namespace string) {
	t.Helper()
	c.Kubectl(t, "create", "--namespace", namespace, "serviceaccount", "default").OK(t)
	c.Kubectl(t, "create", "--namespace", namespace, "configmap", "kube-root-ca.crt",
		"--from-file=ca.crt="+c.node.dir+"/api/apiserver.crt").OK(t)
}

// AddSeccompProfile gives the node a profile that pods can name as a localhostProfile.
func (c *Cluster) AddSeccompProfile(t testing.TB, name, profile string) {
	t.Helper()
	Write(t, c.node.dir+"/kubelet/seccomp/"+name, profile, 0o644)
}

func newCluster(t testing.TB, script string, images []string) *Cluster {
	t.Helper()
	Need(t, "etcd", "kube-apiserver", "kubectl", "openssl")
	c := &Cluster{startNode(t, script, images)}
	Eventually(t, "the node to be ready; see "+c.node.dir+"/log", func() bool {
		return c.Kubectl(t, "wait", "--for=condition=Ready", "node/node").Code == 0
	})
	return c
}

// Kubectl runs a kubectl command to its end.
func (c *Cluster) Kubectl(t testing.TB, args ...string) Result {
	t.Helper()
	kubectl := []string{"kubectl", "--kubeconfig", c.node.dir + "/kubeconfig", "--cache-dir", c.node.dir + "/cache"}
	return c.node.Enter(t, append(kubectl, args...)...)
}

// Schedule puts a pod on the node.
func (c *Cluster) Schedule(t testing.TB, namespace, pod string) {
	t.Helper()
	binding := fmt.Sprintf("---\n{apiVersion: v1, kind: Binding, metadata: {name: %q}, target: {name: node}}", pod)
	file := Write(t, Dir(t)+"/binding.yaml", binding, 0o644)
	c.Kubectl(t, "create", "--namespace", namespace, "--filename", file).OK(t)
}
