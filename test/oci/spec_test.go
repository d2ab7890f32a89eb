package oci

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"entry/test/rig"
)

func TestSpecEnvUnderRunc(t *testing.T) {
	c := newToolchain(t)
	canary := rig.Canary()
	c.write("image.json", `{"config":{"Env":["PATH=/bin","PORT=1","LANG=C","IMAGE_TOKEN=`+canary+`"]}}`)
	c.env = append(c.env, "API_TOKEN="+canary, "PORT=80", "QUOTED=a \"b\"\n\\ é <&>", "ENTRY_MODE=inherit",
		"HOSTNAME=host")
	env := decode[[]string](t, c.entry("spec", "env", "--image-config", "image.json", "--env", "LANG=C.UTF-8").OK(t))
	want := []string{"PATH=/bin", "PORT=80", "LANG=C.UTF-8", "QUOTED=a \"b\"\n\\ é <&>"}
	c.equal(fmt.Sprintf("%q", env), fmt.Sprintf("%q", want))

	c.host("runc spec")
	s := decode[specs.Spec](t, read(t, c.work+"/config.json"))
	s.Root.Path = strings.TrimPrefix(c.image, "rootfs:")
	s.Process.Terminal, s.Process.Env, s.Process.Args = false, env, []string{"env"}
	c.write("config.json", encode(t, s))
	c.equal(c.host(`runc --root state run "$1"`, rig.Canary()), strings.Join(want, "\n")+"\nHOME=/root")
	c.expect(c.entry("spec", "check", "config.json"), 0)

	c.env = append(c.env, "LATIN=caf\xe9")
	r := c.entry("spec", "env")
	c.expect(r, 125, "LATIN")
	c.lacks(r.Output(), "caf", "[")
}

func TestSpecCheckOnWhatDockerWrote(t *testing.T) {
	s := newShell(t)
	engine, canary := s.useDocker(), rig.Canary()
	check := func(flags ...string) rig.Result {
		id := engine.Start(t, append(flags, rig.BaseImage, "sleep", "1000")...)
		return s.entry("spec", "check",
			filepath.Join(filepath.Dir(engine.Containerd), "daemon/io.containerd.runtime.v2.task/moby", id, "config.json"))
	}
	s.write("src/main.c", "")
	s.expect(check("-e", "PORT=80", "-v", s.work+":/work"), 0)

	s.write(".env", "API_TOKEN="+canary)
	s.write("src/.env", "API_TOKEN="+canary)
	s.write("keys/.ssh/id_rsa", canary)
	r := check("-e", "API_TOKEN="+canary, "--pid=host", "--cap-add=SYS_PTRACE", "-v", s.work+":/work", "-v",
		"/dev/null:/work/src/.env", "-v", strings.TrimPrefix(engine.Host, "unix://")+":/engine")
	s.expect(r, 1, "process.env: API_TOKEN", "/work/.env", "/work/keys/.ssh", "/engine (engine socket",
		"PID namespace", "CAP_SYS_PTRACE")
	s.lacks(r.Output(), canary, "src/.env")
}

func TestSpecCheckOnWhatContainerdWrote(t *testing.T) {
	s := newShell(t)
	s.useContainerd()
	canary, root := rig.Canary(), rig.BusyboxRoot(t)
	s.write("home/.kube/config", canary)
	s.host(`ln -s home/.kube innocent; mount="type=none,src=$PWD/innocent,dst=/data,options=rbind:ro"
		ctr containers create --rootfs "$1" clean; ctr containers info --spec clean >clean.json
		ctr containers create --rootfs --env "DB_PASSWORD=$2" --mount "$mount" "$1" leaky
		ctr containers info leaky >leaky.json`, root, canary)
	s.expect(s.entry("spec", "check", "--json", "clean.json"), 0, `"findings": []`)
	r := s.entry("spec", "check", "--json", "leaky.json")
	s.expect(r, 1, `"name": "DB_PASSWORD"`, `"name": "/data"`)
	s.lacks(r.Output(), canary)
}

func TestSpecCheckOnWhatTheKubeletWrote(t *testing.T) {
	s, node, canary := newShell(t), rig.Kubelet(t), rig.Canary()
	s.write("token", canary)
	const pod = `{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {hostNetwork: true, %s
  containers: [{name: app, image: "%s", imagePullPolicy: Never, command: [sh, -c, "echo ready; sleep 1000"], %s}]}}`
	node.Apply(t, "---\n"+fmt.Sprintf(pod, "clean", "", rig.BaseImage, `env: [{name: PORT, value: "80"}]`))
	ofPod := "hostPID: true, volumes: [{name: v, hostPath: {path: " + s.work + "}}],"
	ofContainer := "env: [{name: API_TOKEN, value: " + canary + "}], " +
		"volumeMounts: [{name: v, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}]"
	node.Apply(t, "---\n"+fmt.Sprintf(pod, "leaky", ofPod, rig.BaseImage, ofContainer))
	check := func(pod string) rig.Result {
		node.AwaitLog(t, pod, "app", "ready")
		return node.Enter(t, rig.Entry(t), "spec", "check", node.Spec(t, pod, "app"))
	}
	s.expect(check("clean"), 0)
	r := check("leaky")
	s.expect(r, 1, "API_TOKEN", "serviceaccount", "PID namespace")
	s.lacks(r.Output(), canary)
}
