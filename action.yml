name: Proven
description: Review a pull request, and report only what a test or a tool proves
branding: {icon: check-square, color: blue}

inputs:
  token:
    description: A token that may write pull requests and statuses
    default: ${{ github.token }}
  fail-on:
    description: The minimum severity that fails the job (error, warning, note or never)
    default: error
  model:
    description: The reviewer, as PROVIDER/NAME, with its key in this step's env; empty for a model-free review
    default: ""
  config:
    description: The contents of a settings file, for reviewers, plugins and the sandbox
    default: ""

outputs:
  json:
    description: The path of the JSON result
    value: ${{ steps.review.outputs.json }}
  sarif:
    description: The path of the SARIF report
    value: ${{ steps.review.outputs.sarif }}
  html:
    description: The path of the HTML report
    value: ${{ steps.review.outputs.html }}

runs:
  using: composite
  steps:
    - name: Allow the sandbox's user namespaces
      if: runner.os == 'Linux' && runner.environment == 'github-hosted'
      shell: bash
      run: |
        if [ -e /proc/sys/kernel/apparmor_restrict_unprivileged_userns ]; then
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
        fi

    - name: Identify this version of Proven
      id: source
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        echo "digest=$(find . -type f -not -path './.git/*' | sort | git hash-object --stdin-paths | git hash-object --stdin)" >> "$GITHUB_OUTPUT"

    - id: binaries
      uses: actions/cache/restore@v6
      with:
        path: ${{ runner.temp }}/proven/bin
        key: proven-bin-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.digest }}

    - name: Build Proven
      if: steps.binaries.outputs.cache-hit != 'true'
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        CGO_ENABLED=0 GOGC=400 GOMEMLIMIT=2GiB GOTOOLCHAIN=auto GOFLAGS='' GOWORK=off go build -o "$RUNNER_TEMP/proven/bin/" ./host/cmd/... ./plugins/...

    - if: steps.binaries.outputs.cache-hit != 'true'
      uses: actions/cache/save@v6
      with:
        path: ${{ runner.temp }}/proven/bin
        key: ${{ steps.binaries.outputs.cache-primary-key }}

    - id: state
      uses: actions/cache/restore@v6
      with:
        path: ${{ runner.temp }}/proven/state
        key: proven-state-${{ runner.os }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: proven-state-${{ runner.os }}-

    - name: Review
      id: review
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        FAIL_ON: ${{ inputs.fail-on }}
        MODEL: ${{ inputs.model }}
        CONFIG: ${{ inputs.config }}
      run: |
        dir=$RUNNER_TEMP/proven
        printf '%s\n' "$CONFIG" > "$dir/config.yaml"
        flags=(--post --fail-on "$FAIL_ON" --model "$MODEL" --config "$dir/config.yaml" --output "markdown=$GITHUB_STEP_SUMMARY")
        for format in json sarif html; do
          flags+=(--output "$format=$dir/proven.$format")
          echo "$format=$dir/proven.$format" >> "$GITHUB_OUTPUT"
        done
        PROVEN_STATE_DIR=$dir/state "$dir/bin/proven" review "${flags[@]}"

    # Save the state even if the review fails the gate, because it still updates the stores.
    - if: ${{ !cancelled() && steps.review.outcome != 'skipped' }}
      uses: actions/cache/save@v6
      with:
        path: ${{ runner.temp }}/proven/state
        key: ${{ steps.state.outputs.cache-primary-key }}
