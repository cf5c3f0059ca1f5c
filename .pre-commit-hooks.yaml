- &hook
  id: proven
  name: Proven
  description: Review what is staged. pre-commit builds Proven and its engines.
  entry: proven review --staged
  language: golang
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
  minimum_pre_commit_version: 3.2.0
- <<: *hook
  id: proven-system
  description: Review what is staged, with the proven on PATH.
  language: system
