// Package sdk is the library for writing Proven engine plugins. A plugin is an
// executable whose main function passes an [Engine] to [Serve]:
//
//	func main() { sdk.Serve(sdk.Engine{Name: "licences", Version: "1.0.0", Analyzer: checker{}}) }
//
// The messages are generated from proto/proven/engine/v1/engine.proto, whose
// comments specify each call. Log with hclog.L(): the host shows those lines
// under --verbose.
package sdk

import (
	"context"
	"math"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

type (
	// A Planner classifies the intent of a change.
	Planner = PlannerServiceServer
	// A Stepper partitions a change into steps that fit a token budget.
	Stepper = StepperServiceServer
	// A MemoryStore stores dismissals, refutations and notes.
	MemoryStore = MemoryServiceServer
	// A World stores the history of reviews.
	World = WorldServiceServer
	// An Analyzer reports defects in a change.
	Analyzer = AnalyzerServiceServer
	// A Commander runs the subcommands of `proven memory`, `proven world` or `proven advisories`.
	Commander = CommandServiceServer
	// A Masker finds the secrets in text before the host sends or stores it.
	Masker = MaskerServiceServer
)

// Engine describes a plugin: its name, its version and the services that it implements.
type Engine struct {
	Name, Version string

	// Config points to a struct that receives the operator's `config` through
	// its json tags. An unknown key is an error that names the key.
	Config any
	// Start runs once, after Config is decoded and before any service call. stateDir
	// is the plugin's private, persistent directory, which may not exist yet.
	// Return an error from [Refuse] for an invalid setting.
	Start func(ctx context.Context, stateDir string) error

	Planner  Planner
	Stepper  Stepper
	Memory   MemoryStore
	World    World
	Analyzer Analyzer

	Commander Commander
	Masker    Masker
}

// Refuse returns an InvalidArgument error for invalid user input, such as a setting.
// The message should name the setting, its value and the allowed values.
func Refuse(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}

// Server returns a gRPC server with each non-nil service of e registered. Plugins call [Serve] instead.
func (e Engine) Server(opts ...grpc.ServerOption) *grpc.Server {
	s := grpc.NewServer(append(opts, grpc.MaxRecvMsgSize(math.MaxInt32))...)
	description := &DescribeResponse{Name: e.Name, Version: e.Version, Masks: e.Masker != nil}
	for _, service := range []struct {
		kind           Kind
		descriptor     *grpc.ServiceDesc
		implementation any
	}{
		{Kind_KIND_PLANNER, &PlannerService_ServiceDesc, e.Planner},
		{Kind_KIND_STEPPER, &StepperService_ServiceDesc, e.Stepper},
		{Kind_KIND_MEMORY, &MemoryService_ServiceDesc, e.Memory},
		{Kind_KIND_WORLD, &WorldService_ServiceDesc, e.World},
		{Kind_KIND_ANALYZER, &AnalyzerService_ServiceDesc, e.Analyzer},
		{Kind_KIND_UNSPECIFIED, &CommandService_ServiceDesc, e.Commander},
		{Kind_KIND_UNSPECIFIED, &MaskerService_ServiceDesc, e.Masker},
	} {
		if service.implementation == nil {
			continue
		}
		s.RegisterService(service.descriptor, service.implementation)
		if service.kind != Kind_KIND_UNSPECIFIED {
			description.Kinds = append(description.Kinds, service.kind)
		}
	}
	RegisterEngineServiceServer(s, engineService{e, description})
	return s
}

// engineService implements EngineService, which every plugin serves.
type engineService struct {
	engine      Engine
	description *DescribeResponse
}

func (s engineService) Describe(context.Context, *DescribeRequest) (*DescribeResponse, error) {
	return s.description, nil
}

func (s engineService) Configure(ctx context.Context, req *ConfigureRequest) (*ConfigureResponse, error) {
	if err := decodeConfig(req.Config, s.engine.Config); err != nil {
		return nil, err
	}
	if s.engine.Start == nil {
		return &ConfigureResponse{}, nil
	}
	return &ConfigureResponse{}, s.engine.Start(ctx, string(req.StateDir))
}
