# Judges the change that a pull request makes to manifests/. In Azure Repos, make it a build validation policy.
trigger: none
pr: ["*"]
pool:
  vmImage: ubuntu-latest
steps:
  # A pull request is built as a merge, whose first parent is the base.
  - checkout: self
    fetchDepth: 2
  # Set the pipeline variable to the Git URL where you got iptag-guard.
  - bash: cargo install --locked --git "$IPTAG_GUARD_REPOSITORY" iptag-guard
  # Git has no folder before its first file, or after its last.
  - bash: |
      git worktree add --quiet --detach .base HEAD^1
      mkdir -p manifests .base/manifests
      iptag-guard check manifests --before .base/manifests --format azure-devops
