package mcp

import (
	"context"
	"time"

	protocol "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/proven/proven/host/internal/report"
	"github.com/proven/proven/host/internal/trace"
)

// heartbeatInterval is how often the last progress message is repeated, because clients time
// out on a silent call and one test can run for minutes.
const heartbeatInterval = 5 * time.Second

// startProgress returns a trace event handler that sends progress notifications, if call has
// a progress token. No notification is sent after stop has returned.
func startProgress(ctx context.Context, call *protocol.CallToolRequest) (onEvent func(trace.Event), stop func()) {
	notification := protocol.ProgressNotificationParams{ProgressToken: call.Params.GetProgressToken()}
	if notification.ProgressToken == nil {
		return nil, func() {}
	}
	messages, stopRequested, senderDone := make(chan string), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(senderDone)
		for {
			select {
			case notification.Message = <-messages:
			case <-time.After(heartbeatInterval):
			case <-stopRequested:
				return
			}
			notification.Progress++
			_ = call.Session.NotifyProgress(ctx, new(notification)) // A disconnected client also cancels the call.
		}
	}()
	return func(e trace.Event) {
		if e.Kind == trace.KindProgress || e.Kind == trace.KindDecision {
			select {
			case messages <- report.SanitizeLine(e.Stage + ": " + e.Text):
			case <-stopRequested:
			}
		}
	}, func() { close(stopRequested); <-senderDone }
}
