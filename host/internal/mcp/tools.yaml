review:
  title: Review the change
  description: >-
    Review everything between the trunk and the working tree, committed or not. Builds and tests
    base and head in a sandbox and returns the status (pass, fail or incomplete) and the findings, each
    with its location, the command that reproduces it and, where one is proved, a fix as a diff. Edits no
    file. Calls the user's reviewing models, if there are any.
plan:
  title: Plan a review
  description: >-
    Show what a review would run and cost: the changed files, the kind of plan and an estimate of
    tokens. Runs none of the code and calls no model, so it reports no findings.
explain:
  title: Explain a finding
  description: >-
    Show the events from claim to verdict for a finding, or any other item, of an earlier review.
verify:
  title: Verify a finding
  description: >-
    Rerun one finding's evidence on the working tree; holds is false once it is fixed. Faster
    than a review, and calls no model. It checks nothing else, so review again when you are done.
standards:
  title: Measure the standards
  description: >-
    Measure each of the team's standards, such as coverage, on the working tree, and compare it
    with the trunk's limit.
