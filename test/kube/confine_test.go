package kube

import (
	"fmt"
	"strings"
	"testing"

	"entry/test/leaks"
	"entry/test/rig"
)

// withoutLandlock is the edit that runs a pod as on a node whose kernel has no Landlock.
var withoutLandlock = []string{"{type: RuntimeDefault}", "{type: Localhost, localhostProfile: no-landlock.json}"}

func TestInstallWithoutLandlock(t *testing.T) {
	s := newSpace(t)
	s.start("install", withoutLandlock...) // it is ready only once the probe has passed
	has(t, s.awaitLog("app", connected, 1), "not confined")
	lacks(t, s.exec("app", "cat", "/proc/1/environ").Stdout, s.other)
	lacks(t, s.exec("app", "sh", "-c", "cat /proc/$(pidof sleep)/environ").OK(t), s.other)
	lacks(t, s.exec("app", "/opt/entry/entry", "exec", "--", "env").OK(t), s.database, s.other)
}

func TestSidecarWithoutLandlock(t *testing.T) {
	s := newSpace(t)
	s.start("sidecar", append(withContainer("as-sidecar", 2000, ""), withoutLandlock...)...)
	isTheInitsAlone := func(times int) {
		t.Helper()
		s.awaitLog("app", connected, times)
		has(t, s.exec("app", "sh", "-c", readDelivery).Stdout, s.database)
		has(t, s.get("DATABASE_URL"), "claimed")
	}
	isTheInitsAlone(1)

	s.exec("as-sidecar", "sh", "-c", stopEntry, "--secrets-dir").OK(t)
	s.awaitRestart("initContainerStatuses", "secrets")
	s.rotate()
	isTheInitsAlone(2)

	s.exec("app", "sh", "-c", stopEntry, "--secrets-socket")
	s.awaitRestart("containerStatuses", "app")
	isTheInitsAlone(1)
}

const restricted = "securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}"

// pod has entry at /entry, the ConfigMap files at /etc/entry and /matrix, and the Secret files as the volume secret.
const pod = `---
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  automountServiceAccountToken: %v
  securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}
  volumes:
    - {name: entry, emptyDir: {}}
    - {name: data, emptyDir: {}}
    - {name: files, configMap: {name: files}}
    - {name: secret, secret: {secretName: files}}
  initContainers:
    - {name: install, image: entry, imagePullPolicy: Never, command: [/entry, install, /opt/entry], ` + restricted + `,
       volumeMounts: [{name: entry, mountPath: /opt/entry}]}
    - {name: data, image: "busybox:1.37", ` + restricted + `,
       command: [sh, -c, 'cd /data; mkdir app other; echo SIGNING_KEY=$(cat /secret/db-password) >app/secrets.env'],
       volumeMounts: [{name: data, mountPath: /data}, {name: secret, mountPath: /secret}]}
  containers:
    - name: app
      image: busybox:1.37
      ` + restricted + `
      volumeMounts:
        - {name: entry, mountPath: /entry, subPath: entry, readOnly: true}
        - {name: data, mountPath: /data}
        - {name: files, mountPath: /etc/entry}
        - {name: files, mountPath: /matrix}
`

// startPod runs pod, with more lines for its container, and s.other as the key db-password.
func (s *space) startPod(automount bool, settings, more string) {
	s.t.Helper()
	s.pod = "app"
	s.kubectl("create", "secret", "generic", "files", "--from-literal=db-password="+s.other).OK(s.t)
	s.kubectl("create", "configmap", "files",
		"--from-literal=entry.yaml="+settings, "--from-literal=matrix.sh="+leaks.Script).OK(s.t)
	s.apply(fmt.Sprintf(pod, automount) + more).OK(s.t)
	s.cluster.Schedule(s.t, s.name, s.pod)
}

func TestLeakMatrix(t *testing.T) {
	s := newSpace(t)
	// Kubernetes turns $$ into $.
	s.startPod(false, leaks.Settings, fmt.Sprintf(`        - {name: secret, mountPath: /run/secrets}
      env: [{name: API_TOKEN, valueFrom: {secretKeyRef: {name: files, key: db-password}}}]
      command: [/entry, --, sh, -c, %q]
      readinessProbe: {exec: {command: [sh, -c, %q]}, timeoutSeconds: 600, periodSeconds: 1}
`, leaks.Probe, strings.ReplaceAll(leaks.Check, "$", "$$")))
	s.awaitLog("app", leaks.Logged, 1)
	s.exec("app", "sh", "-c", `sh -c "$0" >/dev/null 2>&1 &`, leaks.Exec).OK(t)
	leaks.Compare(t, "Landlock", leaks.Found(s.awaitLog("app", leaks.Finished, 1), s.other))
}

func TestTheServiceAccountBesideASource(t *testing.T) {
	const look = `[sh, -c, 'for f in /var/run/secrets/kubernetes.io/serviceaccount/token /run/secrets/db-password; do
        grep -q . $$f && echo $$0 reads $${f##*/}; done; echo $$0 looked; exec sleep 600', %s]`
	s := newSpace(t)
	// A whole volume at /run/secrets is read-only, and the runtime could not mount the account in it.
	s.startPod(true, fmt.Sprintf(`
secrets_dir: [/run/secrets]
strip: [DB_PASSWORD]
services:
  plain:
    command: `+look+`
  operator:
    command: `+look+`
    allow_read: [/var/run/secrets/kubernetes.io]
`, "plain", "operator"), `        - {name: secret, mountPath: /run/secrets/db-password, subPath: db-password}
      command: `+strings.Replace(fmt.Sprintf(look, "command"), "[", "[/entry, --, ", 1)+"\n")
	log := s.awaitLog("app", "looked", 3)
	rig.Has(t, log, "command reads token", "operator reads token")
	rig.Lacks(t, log, "plain reads", "reads db-password")
}
