package toolchain

import (
	"slices"
	"strings"

	"entry/internal/sys"
)

// triedNetwork reads the kernel's counters for a network that has only loopback. An attempt to
// leave it shows as a packet with no route, or as a question to a name server that is not there.
func triedNetwork(files [2]int) bool {
	const longest = 1 << 20
	ipv4, _ := sys.ReadAll(files[0], longest)
	ipv6, _ := sys.ReadAll(files[1], longest)
	counters := map[string]string{}
	// For IPv4, a line such as "Udp: InDatagrams NoPorts" is followed by one with the values.
	for pair := range slices.Chunk(strings.Split(string(ipv4), "\n"), 2) {
		names, values := strings.Fields(pair[0]), strings.Fields(pair[len(pair)-1])
		for i := 1; i < min(len(names), len(values)); i++ {
			counters[names[0]+names[i]] = values[i]
		}
	}
	for pair := range slices.Chunk(strings.Fields(string(ipv6)), 2) {
		counters[pair[0]] = pair[len(pair)-1]
	}
	hasCounted := func(name string) bool { return counters[name] != "" && counters[name] != "0" }
	return slices.ContainsFunc([]string{"Ip:OutNoRoutes", "Udp:NoPorts", "Ip6OutNoRoutes", "Udp6NoPorts"}, hasCounted)
}
