package regression

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/sandbox"
)

func TestWithheldResources(t *testing.T) {
	for _, name := range []string{"APP_MODE", "TERM", "https_proxy", "TZ"} {
		t.Setenv(name, "hunter2")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	c, home := newComparison(t, &simulatedRunner{}), t.TempDir()
	t.Setenv("HOME", home)
	for _, file := range []string{home + "/.tool", c.Head.Root() + "/.gitignore", c.Head.Root() + "/data/big.bin", c.Head.Root() + "/a/a.bin", c.Head.Root() + "/untracked.csv"} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte("*.bin\n"), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	address, host := listener.Addr().String(), newHostResources(t.Context(), c)
	for _, test := range []struct {
		kind     sandbox.AccessKind
		name     string
		expected []resource
	}{
		{sandbox.AccessVariable, "APP_MODE", []resource{{variableResource, "APP_MODE"}}},
		{sandbox.AccessVariable, "NOT_ON_THE_HOST", nil},
		{sandbox.AccessVariable, "TZ", nil},
		{sandbox.AccessVariable, "HOME", nil},
		{sandbox.AccessVariable, "TERM", nil},
		{sandbox.AccessVariable, "https_proxy", nil},
		{sandbox.AccessOpen, "data/big.bin", []resource{{ignoredPathResource, "data/big.bin"}}},
		{sandbox.AccessOpen, "data", []resource{{ignoredPathResource, "data/big.bin"}}},
		{sandbox.AccessOpen, "a", nil},
		{sandbox.AccessOpen, "data/absent.bin", nil},
		{sandbox.AccessOpen, "data/tracked.csv", nil},
		{sandbox.AccessOpen, "untracked.csv", nil},
		{sandbox.AccessExecute, home + "/.tool", []resource{{hostPathResource, "~/.tool"}}},
		{sandbox.AccessStat, home + "/absent", nil},
		{sandbox.AccessStat, home, nil},
		{sandbox.AccessStat, filepath.Dir(c.Head.Root()), nil},
		{sandbox.AccessOpen, "/dev/null", nil},
		{sandbox.AccessConnect, address, []resource{{serviceResource, address}}},
		{sandbox.AccessConnect, "127.0.0.1:0", nil},
		{sandbox.AccessConnect, "192.0.2.1:443", []resource{{networkResource, "192.0.2.1:443"}}},
		{sandbox.AccessConnect, "192.0.2.1:53", []resource{{networkResource, "a DNS server"}}},
	} {
		log := sandbox.AccessLog{}
		log.AddAccess("a", sandbox.Access{Kind: test.kind, Name: test.name, IsHidden: filepath.IsAbs(test.name)})
		if actual := host.listWithheld(c.Head, log); !slices.Equal(actual, test.expected) {
			t.Errorf("an access to %s gives %v, expected %v", test.name, actual, test.expected)
		}
	}
}

// A failure is excused exactly if the failing test itself newly asks for a withheld variable.
func TestOnlyNewRequestsExcuseFailure(t *testing.T) {
	names, random := []string{"APP_A", "APP_B", "APP_C"}, rand.New(rand.NewPCG(1, 2))
	for _, name := range names {
		t.Setenv(name, "hunter2")
	}
	chooseAccesses := func() (accesses []sandbox.Access) {
		for _, name := range names {
			if random.IntN(3) == 0 {
				accesses = append(accesses, sandbox.Access{Kind: sandbox.AccessVariable, Name: name})
			}
		}
		return accesses
	}
	c := newComparison(t, nil)
	for range 60 {
		byTool, onHead, onBase, isNewTest := chooseAccesses(), chooseAccesses(), chooseAccesses(), random.IntN(2) == 0
		if isNewTest {
			onBase = nil
		}
		c.Runner = &simulatedRunner{toolAccesses: byTool, simulateTest: func(run simulatedRun, id lang.TestID) (lang.TestResult, []sandbox.Access) {
			switch {
			case id == testB:
				return newResult(false), nil
			case !run.isBase:
				return newResult(true), onHead
			case isNewTest:
				return lang.TestResult{}, nil
			}
			return newResult(false), onBase
		}}
		expected := "TestA fails"
		if slices.ContainsFunc(onHead, func(a sandbox.Access) bool { return !slices.Contains(byTool, a) && !slices.Contains(onBase, a) }) {
			expected = "incomplete tests/need-resource"
		}
		if actual := summarizeComparison(t, c); actual != expected {
			t.Errorf("with tool %v, head %v and base %v: got %q, expected %q", byTool, onHead, onBase, actual, expected)
		}
	}
}

func TestWithheldResourceDoesNotExcuseAnotherTest(t *testing.T) {
	runner := &simulatedRunner{simulateTest: func(run simulatedRun, id lang.TestID) (lang.TestResult, []sandbox.Access) {
		if id == testA && !run.isBase {
			return newResult(true), []sandbox.Access{{Kind: sandbox.AccessConnect, Name: "192.0.2.1:443"}}
		}
		return newResult(!run.isBase), nil
	}}
	if actual, expected := summarizeComparison(t, newComparison(t, runner)), "TestB fails; incomplete tests/need-network"; actual != expected {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}

func TestListeners(t *testing.T) {
	formatWord := func(bytes ...byte) string { return fmt.Sprintf("%08X", binary.NativeEndian.Uint32(bytes)) }
	table := "sl local_address rem_address st\n0: " + formatWord(127, 0, 0, 1) + ":1538 00000000:0000 0A\n1: 00000000:0050 00000000:0000 0A\n" +
		"2: " + formatWord(127, 0, 0, 1) + ":0051 00000000:0000 01\n3: " + strings.Repeat("0", 32) + ":0052 00000000:0000 0A\n"
	listeners := parseSocketTable(table, tcpListenState)
	for target, expected := range map[string]bool{
		"127.0.0.1:5432": true, "0.0.0.0:5432": true, "127.0.0.2:5432": false, "[::1]:5432": false,
		"127.0.0.2:80": true, "[::1]:80": false, "127.0.0.1:81": false, "127.0.0.1:82": true, "[::1]:82": true,
	} {
		if actual := hasListener(listeners, netip.MustParseAddrPort(target)); actual != expected {
			t.Errorf("hasListener(%s) is %v", target, actual)
		}
	}
}
