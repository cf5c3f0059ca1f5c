package harness

import (
	"math/bits"
	"sort"
	"sync/atomic"
)

// MaxBlocks bounds the block IDs that CountBlock accepts. IDs below MaxWatchedBlocks belong to changed functions.
const (
	MaxBlocks        = 1 << 17
	MaxWatchedBlocks = 1 << 13
)

// The counters are not synchronized. If the reviewed code starts goroutines, a lost count only weakens the search.
var (
	hitCounts        [MaxBlocks]uint32
	seenCountBuckets [MaxBlocks]uint8
	enteredBlocks    [MaxBlocks]int32
	enteredCount     int32
	remainingFuel    = 1 << 30 // The initial value suffices for package initialization.
	abortStatus      Status
)

// abortPanic is the panic value that aborts a program.
type abortPanic struct{}

// CountBlock is called at the start of every instrumented block. It returns 0, so that it can be used in a condition.
func CountBlock(block int) int {
	if hitCounts[block]++; hitCounts[block] == 1 {
		enteredBlocks[(atomic.AddInt32(&enteredCount, 1)-1)%MaxBlocks] = int32(block)
	}
	if remainingFuel--; remainingFuel < 0 {
		abortRun(FuelExhausted)
	}
	return 0
}

// BlockSideEffect aborts the program. It is called before each statement with an effect outside the process.
func BlockSideEffect() {
	if isServing {
		abortRun(SideEffectBlocked)
	}
}

// abortRun aborts the program with status. It zeroes the fuel, so code that recovers is aborted again at its next
// block.
func abortRun(status Status) {
	remainingFuel = 0
	if abortStatus == Finished {
		abortStatus = status
	}
	panic(abortPanic{})
}

// collectCoverage adds the hit counts to out and resets them.
func collectCoverage(out *Outcome) {
	n := atomic.SwapInt32(&enteredCount, 0)
	if n > MaxBlocks {
		n = MaxBlocks
	}
	for _, block := range enteredBlocks[:n] {
		if bucket := bucketHitCount(hitCounts[block]); seenCountBuckets[block]&bucket == 0 {
			seenCountBuckets[block] |= bucket
			out.HasNewCoverage = true
		}
		hitCounts[block] = 0
		if block < MaxWatchedBlocks {
			out.Blocks = append(out.Blocks, int(block))
		}
	}
	sort.Ints(out.Blocks)
}

// bucketHitCount returns a different bit for each of the ranges 1, 2, 3 to 4, 5 to 8, and above 8.
func bucketHitCount(n uint32) uint8 {
	if n > 8 {
		return 1 << 4
	}
	return 1 << uint(bits.Len32(n-1))
}
