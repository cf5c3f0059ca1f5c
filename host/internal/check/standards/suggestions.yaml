# The standards that `proven init` suggests, each if the repository has a file that matches `when`.
# An entry with `count` counts the lines in those files that match that pattern, starting at the current count.
# `inputs` is added only if `unless` matches nothing, because a replay must never hide a change.
- name: coverage
  when: [./go.mod]
  description: Statement coverage of the Go tests. `proven standards --pin` raises it to the current value.
  text: |
    run: |
      go test -coverprofile="$TMPDIR/cover.out" ./... &&
        go tool cover -func="$TMPDIR/cover.out" | awk '/^total:/ {print "PROVEN_METRIC coverage", $3 + 0}'
    min: 0
  inputs: |
    # A change to none of these replays the last value. Add any Markdown that a test reads.
    inputs: ["**", "!*.md", testdata]
  unless: {pattern: 'go:embed|\.md["`]', files: "*.go"}
- name: suppressions
  when: ["*.go", "*.py", "*.js", "*.jsx", "*.mjs", "*.ts", "*.tsx", "*.rs", "*.java", "*.kt", "*.rb", "*.c", "*.cc", "*.cpp"]
  description: Lines that suppress a linter or type checker warning.
  count: 'nolint|NOLINT|noqa|type: ignore|pylint: disable|eslint-disable|@ts-(ignore|nocheck)|#!?\[allow\(|@Suppress|rubocop:disable'
- name: todos
  when: ["*"]
  description: Lines that mark unfinished work.
  count: '(^|[^[:alnum:]_.])(TODO|FIXME)([^[:alnum:]_]|$)'
