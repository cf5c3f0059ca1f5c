//go:build !linux || !(amd64 || arm64)

package sandbox

// accessRecorder records nothing, because this platform has no supported seccomp filter.
type accessRecorder struct{}

func startRecorder(*Spec) *accessRecorder { return nil }

func (*accessRecorder) finishLog() AccessLog { return nil }
