package sandbox

import (
	"fmt"
	"io"
	"sync/atomic"
)

// maxRetainedBytes is the number of bytes retained from each end of the output.
const maxRetainedBytes = 512 << 10

// headTailBuffer retains the first and the last maxRetainedBytes that are written to it.
type headTailBuffer struct {
	head, tail []byte
	totalBytes int
}

func (b *headTailBuffer) Write(p []byte) (int, error) {
	b.totalBytes += len(p)
	headLength := min(maxRetainedBytes-len(b.head), len(p))
	b.head, b.tail = append(b.head, p[:headLength]...), append(b.tail, p[headLength:]...)
	if len(b.tail) > 2*maxRetainedBytes {
		b.tail = append(b.tail[:0], b.tail[len(b.tail)-maxRetainedBytes:]...)
	}
	return len(p), nil
}

func (b *headTailBuffer) String() string {
	if b.totalBytes <= 2*maxRetainedBytes {
		return string(b.head) + string(b.tail)
	}
	return fmt.Sprintf("%s\n[%d bytes left out]\n%s", b.head, b.totalBytes-2*maxRetainedBytes, b.tail[len(b.tail)-maxRetainedBytes:])
}

// outputLimiter stops a command whose standard output and standard error together exceed maxBytes.
type outputLimiter struct {
	maxBytes    int64
	totalBytes  atomic.Int64
	stopCommand func(error)
}

func (l *outputLimiter) wrapWriter(w io.Writer) io.Writer { return &limitedWriter{l, w} }

type limitedWriter struct {
	*outputLimiter
	destination io.Writer
}

func (l *limitedWriter) Write(p []byte) (int, error) {
	if l.totalBytes.Add(int64(len(p))) > l.maxBytes {
		l.stopCommand(stopReason("printed more than " + formatBytes(l.maxBytes)))
		return len(p), nil
	}
	return l.destination.Write(p)
}
