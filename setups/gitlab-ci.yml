# Add to .gitlab-ci.yml, and set two CI/CD variables:
#   PROVEN_ARCHIVE  the URL of a Linux archive from `make dist`
#   GITLAB_TOKEN    a project access token, masked, with the Developer role and the api scope
proven:
  image: golang:1.27 # or any image with git, curl and your project's toolchains
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  interruptible: true
  resource_group: proven-$CI_MERGE_REQUEST_IID
  variables:
    GIT_DEPTH: "0"
    PROVEN_STATE_DIR: $CI_PROJECT_DIR/.proven-state
  cache:
    key: proven-$CI_MERGE_REQUEST_IID
    paths: [.proven-state]
    when: always
  script:
    - test -z "$(git ls-files .proven-state)" # a branch must not supply its own state directory
    - mkdir -p /tmp/proven
    - curl -fsSL "$PROVEN_ARCHIVE" | tar -xz --strip-components=1 -C /tmp/proven
    # In a fork's pipeline, origin is the fork, whose default branch may already contain the change.
    - |
      remote=origin
      test "$CI_PROJECT_ID" = "$CI_MERGE_REQUEST_PROJECT_ID" || remote=$CI_MERGE_REQUEST_PROJECT_URL.git
      git fetch "$remote" "+refs/heads/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME:refs/remotes/origin/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME"
    - /tmp/proven/proven review --post --output html=proven.html
  artifacts:
    paths: [proven.html]
    when: always
