# Judges the change that a pull request makes to manifests/, and annotates the diff.
name: Public IPs
on: pull_request
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: .base
      # Set the variable to the Git URL where you got iptag-guard.
      - run: cargo install --locked --git "$REPOSITORY" iptag-guard
        env:
          REPOSITORY: ${{ vars.IPTAG_GUARD_REPOSITORY }}
      # Git has no folder before its first file, or after its last.
      - run: |
          mkdir -p manifests .base/manifests
          iptag-guard check manifests --before .base/manifests --format github
