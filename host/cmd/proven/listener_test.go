package main

import (
	"net"

	"github.com/rogpeppe/go-internal/testscript"
)

func init() { scriptCommands["listen"] = listenOnLoopback }

// listenOnLoopback implements `listen NAME`. It listens on a free port until the script ends, and sets $NAME to the address.
func listenOnLoopback(ts *testscript.TestScript, _ bool, args []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	ts.Defer(func() { listener.Close() })
	ts.Setenv(args[0], listener.Addr().String())
}
