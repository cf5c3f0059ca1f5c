# Proven's policy for its own repository; see docs/standards.md.
standards:
  # Statement coverage of the four engines by their own tests. It needs no
  # binaries, and is replayed for a change that leaves the engines alone.
  coverage:
    run: |
      go test -vet=off -coverprofile="$TMPDIR/cover.out" ./scout ./markovian ./hmem ./worldmodel &&
        go tool cover -func="$TMPDIR/cover.out" | awk '/^total:/ {print "PROVEN_METRIC coverage", $3 + 0}'
    min: 88
    inputs: ["scout/**", "markovian/**", "hmem/**", "worldmodel/**", go.mod, go.sum]
