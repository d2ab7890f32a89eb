package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	ggcr "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"entry/test/rig"
)

const serviceAndDeployment = `---
apiVersion: v1
kind: Service
metadata: {name: web%[1]d}
spec:
  selector: {app: web%[1]d}
  ports: [{port: 80, targetPort: 8080}]
---
# Source: chart/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata: {name: web%[1]d, labels: {app: web%[1]d, team: shop}}
spec:
  selector: {matchLabels: {app: web%[1]d}}
  template:
    metadata: {labels: {app: web%[1]d}}
    spec:
      containers:
        - name: app
          image: %[2]s
          ports: [{containerPort: 8080}]
          envFrom: [{secretRef: {name: web%[1]d}}]
          env: [{name: ENTRY_GRANT, value: DATABASE_URL}]
          resources: {requests: {cpu: 100m, memory: 128Mi}}
          readinessProbe: {exec: {command: [check, --ready]}}
`

// The 500 Deployments have 20 images, in a registry on loopback. The peer is
// `kubectl annotate --local`, which only reads, changes and writes the same objects.
func BenchmarkInjectInto1000Objects(b *testing.B) {
	rig.Need(b, "kubectl", "unshare")
	rig.NeedRoot(b)
	rig.Build(b, "cmd/entry-oci")
	registry, _ := rig.Registry(b, "")
	config := &ggcr.ConfigFile{OS: "linux", Config: ggcr.Config{Cmd: []string{"serve"}}}
	image, err := mutate.ConfigFile(empty.Image, config)
	rig.Must(b, err)
	var manifests strings.Builder
	for n := range 500 {
		tag, err := name.NewTag(fmt.Sprintf("%s/app:%d", registry, n%20))
		rig.Must(b, err)
		if n < 20 {
			rig.Must(b, remote.Write(tag, image))
		}
		fmt.Fprintf(&manifests, serviceAndDeployment, n, tag)
	}
	filter := func(name, mark string, argv ...string) contender {
		return contender{name, func() {
			cmd := rig.Command(b, []string{"HOME=" + b.TempDir()}, argv...)
			cmd.Stdin = strings.NewReader(manifests.String())
			if count := strings.Count(rig.Run(b, cmd).OK(b), mark); count < 500 {
				b.Fatalf("%s changed %d objects", name, count)
			}
		}}
	}
	race(b, filter("entry", "entry-install", rig.Entry(b), "inject", "--image", "entry:1"),
		filter("kubectl", "marked", "unshare", "--net", "kubectl", "annotate", "--local", "-f-", "-oyaml", "marked=1"))
}
