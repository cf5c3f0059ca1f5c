package javascript

import (
	"fmt"
	"strings"
	"testing"
)

var expectedByScript = map[string]string{
	"TZ=UTC c8 --100 node --import tsx --test 'test/**/*.ts'": "{node [TZ=UTC] [--import=tsx] [test/**/*.ts]}",
	"node -r ./hook.js --experimental-test-coverage --test":   "{node [] [-r ./hook.js] []}",
	"tsx --test a.ts": "{node [] [--import=tsx] [a.ts]}",
	`cross-env NODE_OPTIONS="--a --b" jest --watch --config=x.js`:       "{jest [NODE_OPTIONS=--a --b] [--config=x.js] []}",
	"node --experimental-vm-modules node_modules/jest/bin/jest.js --ci": "{jest [NODE_OPTIONS=--experimental-vm-modules] [] []}",
	"vitest --coverage -c unit.ts":                                      "{vitest [] [-c unit.ts] []}",
	"mocha test":                                                        "{ [] [] []}",
	"node scripts/test.js":                                              "{ [] [] []}",
}

func TestParseScriptCommand(t *testing.T) {
	for script, expected := range expectedByScript {
		if actual := fmt.Sprint(parseScriptCommand(script)); actual != expected {
			t.Errorf("%s: got %s, expected %s", script, actual, expected)
		}
	}
}

func FuzzParseScriptCommand(f *testing.F) {
	for script := range expectedByScript {
		f.Add(script)
	}
	f.Fuzz(func(t *testing.T, script string) {
		for _, variable := range parseScriptCommand(script).env {
			if strings.Index(variable, "=") < 1 {
				t.Errorf("%q sets no variable", variable)
			}
		}
	})
}
