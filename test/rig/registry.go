package rig

import (
	"fmt"
	"net"
	"testing"

	"golang.org/x/crypto/bcrypt"
)

// Registry starts a registry on loopback until the test ends. With a password, it admits only the user u.
func Registry(t testing.TB, password string) (address string, stop func()) {
	t.Helper()
	Need(t, "docker-registry")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	address, dir := listener.Addr().String(), Dir(t)
	Must(t, listener.Close())
	settings := fmt.Sprintf("version: 0.1\nstorage: {filesystem: {rootdirectory: %s}}\nhttp: {addr: %q}\n", dir, address)
	if password != "" {
		hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
		Must(t, err)
		users := Write(t, dir+"/users", "u:"+string(hash)+"\n", 0o600)
		settings += "auth: {htpasswd: {realm: test, path: " + users + "}}\n"
	}
	registry := Command(t, nil, "docker-registry", "serve", Write(t, dir+"/config.yml", settings, 0o600))
	Must(t, registry.Start())
	stop = func() { _ = registry.Process.Kill(); _ = registry.Wait() }
	t.Cleanup(stop)
	Eventually(t, "the registry", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return address, stop
}
