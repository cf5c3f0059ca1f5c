package result

// The values of Check.Kind.
const (
	CheckBuild = "build"
	CheckLint  = "lint"
	CheckTests = "test"
)

// Check is the structured form of evidence, which a runner can rerun. Its
// Evidence.Command is only for display, and is never executed.
type Check struct {
	Runner string `json:"runner"`
	Kind   string `json:"kind"`
	// Dir is the project directory. Unit is a package or test file, or empty for the whole project.
	Dir  Path `json:"dir"`
	Unit Path `json:"unit,omitempty"`

	// Tests lists the failing tests. Unless Isolated is set, all tests of Unit run, except SkippedTests.
	Tests        []TestName `json:"tests,omitempty"`
	Isolated     bool       `json:"alone,omitempty"`
	SkippedTests []string   `json:"skip,omitempty"`
	// UsesBaseTests is set if the base version of the tests fails on the head.
	UsesBaseTests bool `json:"old_tests,omitempty"`
	// UsesBaseConfig is set if the test configuration is the base's too.
	UsesBaseConfig bool `json:"base_config,omitempty"`
	// BaseFiles lists the scripts and configuration files whose base version shows the fault.
	BaseFiles []Path `json:"base_files,omitempty"`
	// MustRun is set if the fault is that the tests do not run.
	MustRun bool `json:"must_run,omitempty"`
	// Repeats is the number of runs that must pass before an intermittent failure counts as gone.
	Repeats int `json:"repeats,omitempty"`
	// TimeoutSeconds is the timeout that a hanging test exceeded.
	TimeoutSeconds int `json:"seconds,omitempty"`

	// WarningMessage is a static check's message, which the base had BaseCount times in the file.
	WarningMessage string `json:"warning,omitempty"`
	BaseCount      int    `json:"allowed,omitempty"`
}

// TestName names a test, or one case of it.
type TestName struct {
	Name string `json:"name"`
	Case string `json:"case,omitempty"`
}
