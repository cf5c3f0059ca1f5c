package regression

import (
	"encoding/binary"
	"encoding/hex"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
)

// The states, in the kernel's socket tables, of a TCP socket that listens and of a UDP socket that is not connected.
const tcpListenState, udpUnconnectedState = "0A", "07"

// readListeners returns the addresses on which the host listens. It reads Linux's socket tables, and connects to nothing.
func readListeners() (listeners []netip.AddrPort) {
	for name, state := range map[string]string{"tcp": tcpListenState, "tcp6": tcpListenState, "udp": udpUnconnectedState, "udp6": udpUnconnectedState} {
		table, _ := os.ReadFile("/proc/net/" + name) // a kernel without IPv6 has no such table
		listeners = append(listeners, parseSocketTable(string(table), state)...)
	}
	return listeners
}

// parseSocketTable returns the local address of each socket in table that is in state.
func parseSocketTable(table, state string) (addresses []netip.AddrPort) {
	for line := range strings.Lines(table) {
		fields := strings.Fields(line)
		if len(fields) < 4 || fields[3] != state {
			continue
		}
		hexAddress, hexPort, _ := strings.Cut(fields[1], ":")
		raw, _ := hex.DecodeString(hexAddress)
		for word := range slices.Chunk(raw[:len(raw)/4*4], 4) { // each 32-bit word is printed in the machine's byte order
			binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
		}
		port, err := strconv.ParseUint(hexPort, 16, 16)
		if address, isValid := netip.AddrFromSlice(raw); isValid && err == nil {
			addresses = append(addresses, netip.AddrPortFrom(address.Unmap(), uint16(port)))
		}
	}
	return addresses
}

// hasListener reports whether one of listeners accepts a connection to the local address target.
func hasListener(listeners []netip.AddrPort, target netip.AddrPort) bool {
	return slices.ContainsFunc(listeners, func(listener netip.AddrPort) bool {
		address := listener.Addr()
		acceptsAny := address.IsUnspecified() && (address.Is6() || target.Addr().Is4()) // an IPv6 wildcard accepts IPv4 too
		return listener.Port() == target.Port() && (acceptsAny || address == target.Addr() || target.Addr().IsUnspecified() && address.IsLoopback())
	})
}
