# Copy to .github/workflows/proven.yml, and replace OWNER with the owner of your copy of Proven's repository.
name: Proven
on:
  pull_request:
  push: # a pull request can read only its own cache and the trunk's
    branches: [main]
concurrency:
  group: proven-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}
permissions:
  contents: read # write lets Proven resolve threads as well as mark them
  pull-requests: write
  statuses: write
jobs:
  review:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          persist-credentials: false
      # Set up the toolchains that your tests need here.
      - uses: OWNER/proven@main
