package sdk

import (
	"io"
	"os"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
)

// Handshake parameters, exported for plugins that do not use [Serve].
const (
	// ProtocolVersion increases only for a backward-incompatible protocol change.
	ProtocolVersion = 1
	// CookieKey and CookieValue are the name and value of an environment variable that the host sets.
	CookieKey   = "PROVEN_PLUGIN"
	CookieValue = "engine"
)

// Serve serves e over gRPC until the host shuts it down or exits. Call it from main.
func Serve(e Engine) {
	logger := hclog.New(&hclog.LoggerOptions{Level: hclog.Debug, Output: os.Stderr, JSONFormat: true})
	hclog.SetDefault(logger)
	if os.Getenv(CookieKey) == CookieValue {
		go exitOnStdinEOF()
	}
	plugin.Serve(&plugin.ServeConfig{
		MagicCookieKey: CookieKey, MagicCookieValue: CookieValue,
		VersionedPlugins: map[int]plugin.PluginSet{ProtocolVersion: {"engine": grpcPluginStub{}}},
		Logger:           hclog.New(&hclog.LoggerOptions{Level: hclog.Warn, Output: os.Stderr, JSONFormat: true}),
		GRPCServer:       func(opts []grpc.ServerOption) *grpc.Server { return e.Server(opts...) },
	})
}

// exitOnStdinEOF exits when standard input reaches EOF. The host keeps that pipe
// open without writing to it, so EOF means that the host has exited or was killed.
func exitOnStdinEOF() {
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

// grpcPluginStub makes go-plugin select gRPC. It registers nothing, because [Engine.Server] does.
type grpcPluginStub struct {
	plugin.NetRPCUnsupportedPlugin
	plugin.GRPCPlugin
}

func (grpcPluginStub) GRPCServer(*plugin.GRPCBroker, *grpc.Server) error { return nil }
