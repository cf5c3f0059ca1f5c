// Package harness runs generated programs inside the reviewed code. Its source is overlaid on each revision and built
// with that project's toolchain, so it imports only the standard library and uses only the Go 1.13 language. The host
// imports it too, for the protocol's messages.
package harness

import "reflect"

// Request asks a worker to run some programs.
type Request struct {
	// Types is appended to the worker's type table; a type's ID is its index there.
	Types    []Type
	Programs [][]Value
	// Fuel is the number of blocks that one run of a program may execute.
	Fuel int
	// RepeatCount is the number of additional runs of each program, to detect nondeterminism.
	RepeatCount int
	// ExcludedFields lists the fields, as "Type.Field", that exist on only one revision.
	ExcludedFields []string
}

// Type is the name of a named type, or the definition of an unnamed one.
type Type struct {
	Name      string
	Kind      reflect.Kind
	Elem, Key int
	Len       int
	Fields    []Field
}

// Field is one field of an unnamed struct.
type Field struct {
	Name, Tag string
	Type      int
	Embedded  bool
}

// Op is the operation that constructs a Value.
type Op int

// The operations.
const (
	Zero       Op = iota
	Literal       // Text, as strconv reads it; a string or a []byte is Text itself
	List          // a slice or an array of Children
	Map           // Children are alternating keys and values
	Struct        // Children are the fields in FieldNames
	Pointer       // the address of Children[0]
	Callback      // a function of the kind that Text names
	Global        // the constant or variable registered as Text
	Function      // a call of the function registered as Text
	Method        // a call of the method Text of Children[0]
	GetField      // the field Text of Children[0]
	SetField      // stores Children[1] in the field Text of Children[0]
	StepResult    // the value of step Index
)

// The kinds of callback.
const (
	CallbackConstant = "returns" // returns its Children
	CallbackIdentity = "echoes"  // returns its first argument
	CallbackEquals   = "equals"  // compares its first argument with Children[0]
	CallbackLess     = "less"    // orders its two arguments
)

// Value is an expression. A program is a list of them, called its steps; only
// a step can be a call.
type Value struct {
	Op Op
	// Type is 0 if the slot that receives the value determines it.
	Type       int
	Text       string
	Index      int
	FieldNames []string
	Children   []Value
}

// Status is how a program terminated.
type Status int

// The statuses.
const (
	Finished Status = iota
	// InvalidInput means that the program is not valid on this revision, or uses the result of a failed call.
	InvalidInput
	// SideEffectBlocked means that the program was aborted before it accessed files, processes or the network.
	SideEffectBlocked
	// Panicked means that the reviewed code called panic explicitly.
	Panicked
	// Faulted means that the runtime or the standard library panicked.
	Faulted
	// FuelExhausted, Deadlocked and LimitExceeded are hangs. LimitExceeded applies to time and memory.
	FuelExhausted
	Deadlocked
	LimitExceeded
	// ProcessCrashed means that the worker process crashed. Only the host can report it.
	ProcessCrashed
)

// Outcome is the result of running one program.
type Outcome struct {
	Observations []Observation
	Status       Status
	// Step is the index of the step at which an unfinished program stopped; Message and Stack give the cause.
	Step    int
	Message string
	Stack   []Frame
	// MayTerminate is set if the program was abandoned while blocked on a receive, or while in uninstrumented code.
	MayTerminate bool
	// Nondeterministic is set if a repeated run had another status or stopped at another step.
	Nondeterministic bool
	// FuelUsed is the number of blocks executed, and FormattedBytes the total length of the formatted values.
	FuelUsed, FormattedBytes int
	// HasNewCoverage is set if the program reached a block, or a hit count bucket, that is new to this worker.
	HasNewCoverage bool
	// Blocks lists the IDs of the watched blocks that the program executed, in ascending order.
	Blocks []int
}

// Frame is one frame of a stack trace. File has no directory, because Function names the package.
type Frame struct {
	Function, File string
	Line           int
}

// ValueRef identifies result ResultIndex of step Step, as it is once step AfterStep has run.
type ValueRef struct{ AfterStep, Step, ResultIndex int }

// Format is the method by which a value was converted to text.
type Format int

// The formats. Each has an equivalent expression for generated tests.
const (
	AsError    Format = iota // fmt.Sprint of an error
	AsStringer               // fmt.Sprint of a fmt.Stringer
	AsString                 // the string or the bytes themselves
	AsScalar                 // fmt.Sprint of a number or a bool
	AsGoSyntax               // %#v of slices and maps of built-in types
	AsDescribed
)

// Observation is one observed value.
type Observation struct {
	ValueRef
	Format Format
	Text   string
	// Nondeterministic is set if a repeated run observed another value.
	Nondeterministic bool
}
