package kube

import (
	"fmt"
	"testing"
)

// pry prints all that it can reach of other processes and of the volumes.
const pry = `cat /proc/[0-9]*/environ /proc/[0-9]*/root/secrets/* /secrets/* 2>/dev/null; echo pried`

// stopEntry signals the entry whose first flag is $0.
const stopEntry = `kill "$(ps -o pid,args | awk -v flag="$0" '$2 ~ /entry$/ && $3 == flag { print $1 }')"`

// readDelivery prints the file that the app was granted.
const readDelivery = "cat /proc/[0-9]*/fd/999"

const connected = "connecting to [redacted DATABASE_URL]"

func TestTheStandardIsEnforced(t *testing.T) {
	s := newSpace(t)
	asRoot := manifest(t, "install", "runAsNonRoot: true", "runAsNonRoot: false")
	has(t, s.apply(asRoot).Stderr, `violates PodSecurity "restricted`)
}

func TestInstall(t *testing.T) {
	s := newSpace(t)
	s.start("install")
	has(t, s.awaitLog("app", connected, 1), "withheld BILLING_TOKEN")
	has(t, s.exec("app", "ls", "/opt/entry").OK(t), "entry\n", "entry-gate", "entry-proxy")

	stored := s.exec("app", "env").OK(t)
	has(t, stored, s.database, s.other)
	app := s.exec("app", "sh", "-c", "cat /proc/$(pidof sleep)/environ").OK(t)
	has(t, app, s.database)
	lacks(t, app, s.other)
	lacks(t, s.exec("app", "cat", "/proc/1/environ").Stdout, s.other)
	filtered := s.exec("app", "/opt/entry/entry", "exec", "--", "sh", "-c", pry).OK(t)
	has(t, filtered, "pried", "PATH=")
	lacks(t, filtered, s.database, s.other)
}

// get is `entry secret get` in the app's container.
func (s *space) get(name string) string {
	return s.exec("app", "/opt/entry/entry", "secret", "get", "--secrets-socket", "/shared/socket", name).Output()
}

// delivered waits until the app has connected so many times, and checks that it has the present value.
func (s *space) delivered(times int) {
	s.t.Helper()
	lacks(s.t, s.awaitLog("app", connected, times), s.database)
	has(s.t, s.exec("app", "sh", "-c", readDelivery).Stdout, s.database)
	has(s.t, s.get("DATABASE_URL"), s.database)
}

func TestSidecar(t *testing.T) {
	s := newSpace(t)
	s.start("sidecar")
	s.delivered(1)
	has(t, s.get("BILLING_TOKEN"), "refused")
	pried := s.exec("app", "sh", "-c", "ps; "+pry).OK(t)
	has(t, pried, "--share-socket", "PATH=")
	lacks(t, pried, s.database, s.other)
	const shellOut = "cd /opt/entry; ./entry exec -- ./entry secret get --secrets-socket /shared/socket DATABASE_URL"
	has(t, s.exec("app", "sh", "-c", shellOut).Stderr, "hidden from this process")

	s.rotate() // the kubelet swaps ..data
	s.delivered(2)
}

// withContainer is the edit that adds a container with no entry, which logs each TERM that it gets.
func withContainer(name string, uid int, more string) []string {
	const list = "\n  containers:\n"
	return []string{list, list + fmt.Sprintf(`    - {name: %s, image: "busybox:1.37", %s
       command: [sh, -c, "trap 'echo signalled' TERM; echo up; while :; do sleep 1000 || echo signalled; done"],
       securityContext: {runAsUser: %d, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}
`, name, more, uid)}
}

func TestSidecarsEnvironIsClosedEvenToItsOwnUID(t *testing.T) {
	s := newSpace(t)
	const variable = "env: [{name: %s, valueFrom: {secretKeyRef: {name: app, key: %[1]s}}}]"
	edits := withContainer("plain", 1000, fmt.Sprintf(variable, "BILLING_TOKEN")+",")
	edits = append(edits,
		"runAsUser: 2000", "runAsUser: 1000",
		"--secrets-dir, /secrets, ", "",
		"        - {name: secrets, mountPath: /secrets, readOnly: true}\n", "",
		"restartPolicy: Always", "restartPolicy: Always\n      "+fmt.Sprintf(variable, "DATABASE_URL"))
	s.start("sidecar", edits...)
	s.delivered(1)
	pried := s.exec("app", "sh", "-c", pry).OK(t)
	has(t, pried, s.other) // that is what a sidecar with no entry gives away
	lacks(t, pried, s.database)
}

func TestRestartsTouchNoOtherContainer(t *testing.T) {
	s := newSpace(t)
	s.start("sidecar", append(withContainer("as-app", 1000, ""), withContainer("as-sidecar", 2000, "")...)...)
	s.delivered(1)

	// The app's entry outlives its sidecar, and follows the new one.
	s.exec("as-sidecar", "sh", "-c", stopEntry, "--secrets-dir").OK(t)
	s.awaitRestart("initContainerStatuses", "secrets")
	s.rotate()
	s.delivered(2)

	s.exec("as-app", "sh", "-c", stopEntry, "--secrets-socket").OK(t)
	s.awaitRestart("containerStatuses", "app")
	s.delivered(1)
	for _, name := range []string{"as-app", "as-sidecar"} {
		lacks(t, s.awaitLog(name, "up", 1), "signalled")
	}
	s.exec("as-app", "sh", "-c", `kill "$(ps -o pid,user,args | awk '$2 == "app" && $3 $4 == "sleep1000" { print $1 }')"`).
		OK(t)
	s.awaitLog("as-app", "signalled", 1) // the control
}
