version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errname
    - errorlint
    - gocognit
    - gocritic
    - intrange
    - misspell
    - modernize
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    # The layers of docs/design.md. Each rule forbids all of belay but what it lists.
    depguard:
      rules:
        platform:
          list-mode: lax
          files:
            - "${config-path}/internal/disk/**"
            - "${config-path}/internal/failpoint/**"
            - "${config-path}/internal/home/**"
            - "${config-path}/internal/ipc/**"
            - "${config-path}/internal/parallel/**"
            - "${config-path}/internal/process/**"
            - "${config-path}/internal/scripted/**"
            - "${config-path}/internal/secret/**"
            - "${config-path}/internal/testutil/**"
            - "${config-path}/internal/wire/**"
            - "!$test"
          deny: &belay
            - pkg: github.com/belay/belay
              desc: a package imports only the layers below it
          allow:
            - github.com/belay/belay/internal/process
        object:
          list-mode: lax
          files:
            - "${config-path}/internal/object/**"
            - "!$test"
          deny: *belay
          allow:
            - github.com/belay/belay/internal/wire
        timeline:
          list-mode: lax
          files:
            - "${config-path}/internal/timeline/**"
            - "!$test"
          deny: *belay
          allow:
            - github.com/belay/belay/internal/object
        formats:
          list-mode: lax
          files:
            - "${config-path}/internal/config/**"
            - "${config-path}/internal/diff/**"
            - "${config-path}/internal/gitrepo/**"
            - "${config-path}/internal/scan/**"
            - "${config-path}/internal/shell/**"
            - "${config-path}/internal/store/**"
            - "!$test"
          deny: *belay
          allow:
            - github.com/belay/belay/internal/disk
            - github.com/belay/belay/internal/failpoint
            - github.com/belay/belay/internal/object
            - github.com/belay/belay/internal/parallel
            - github.com/belay/belay/internal/process
            - github.com/belay/belay/internal/timeline
        watch:
          list-mode: lax
          files:
            - "${config-path}/internal/watch/**"
            - "!$test"
          deny: *belay
          allow:
            - github.com/belay/belay/internal/disk
            - github.com/belay/belay/internal/ipc
            - github.com/belay/belay/internal/object
            - github.com/belay/belay/internal/scan
            - github.com/belay/belay/internal/wire
        snapshot:
          list-mode: lax
          files:
            - "${config-path}/internal/snapshot/**"
            - "!$test"
          deny: *belay
          allow:
            - github.com/belay/belay/internal/diff
            - github.com/belay/belay/internal/disk
            - github.com/belay/belay/internal/failpoint
            - github.com/belay/belay/internal/gitrepo
            - github.com/belay/belay/internal/object
            - github.com/belay/belay/internal/parallel
            - github.com/belay/belay/internal/scan
            - github.com/belay/belay/internal/secret
            - github.com/belay/belay/internal/timeline
        gitstash:
          list-mode: lax
          files:
            - "${config-path}/internal/gitstash/**"
            - "!$test"
          deny: *belay
          allow:
            - github.com/belay/belay/internal/diff
            - github.com/belay/belay/internal/disk
            - github.com/belay/belay/internal/failpoint
            - github.com/belay/belay/internal/gitrepo
            - github.com/belay/belay/internal/object
            - github.com/belay/belay/internal/parallel
            - github.com/belay/belay/internal/scan
            - github.com/belay/belay/internal/secret
            - github.com/belay/belay/internal/timeline
            - github.com/belay/belay/internal/snapshot
            - github.com/belay/belay/internal/wire
        workspace:
          list-mode: lax
          files:
            - "${config-path}/internal/workspace/**"
            - "!$test"
          deny: *belay
          allow:
            - github.com/belay/belay/internal/diff
            - github.com/belay/belay/internal/disk
            - github.com/belay/belay/internal/gitrepo
            - github.com/belay/belay/internal/gitstash
            - github.com/belay/belay/internal/object
            - github.com/belay/belay/internal/process
            - github.com/belay/belay/internal/scan
            - github.com/belay/belay/internal/snapshot
            - github.com/belay/belay/internal/store
            - github.com/belay/belay/internal/timeline
            - github.com/belay/belay/internal/watch
        operations:
          list-mode: lax
          files:
            - "${config-path}/internal/fork/**"
            - "${config-path}/internal/gc/**"
            - "${config-path}/internal/operation/**"
            - "${config-path}/internal/transfer/*.go"
            - "!$test"
          deny: *belay
          allow:
            - github.com/belay/belay/internal/fork
            - github.com/belay/belay/internal/diff
            - github.com/belay/belay/internal/disk
            - github.com/belay/belay/internal/failpoint
            - github.com/belay/belay/internal/gitrepo
            - github.com/belay/belay/internal/gitstash
            - github.com/belay/belay/internal/object
            - github.com/belay/belay/internal/parallel
            - github.com/belay/belay/internal/snapshot
            - github.com/belay/belay/internal/store
            - github.com/belay/belay/internal/timeline
            - github.com/belay/belay/internal/wire
            - github.com/belay/belay/internal/workspace
        library:
          list-mode: lax
          files:
            - "${config-path}/*.go"
            - "!$test"
          deny: *belay
          allow:
            - github.com/belay/belay/internal/diff
            - github.com/belay/belay/internal/disk
            - github.com/belay/belay/internal/fork
            - github.com/belay/belay/internal/gc
            - github.com/belay/belay/internal/gitstash
            - github.com/belay/belay/internal/object
            - github.com/belay/belay/internal/operation
            - github.com/belay/belay/internal/snapshot
            - github.com/belay/belay/internal/store
            - github.com/belay/belay/internal/timeline
            - github.com/belay/belay/internal/transfer$
            - github.com/belay/belay/internal/workspace
        agent:
          list-mode: lax
          files:
            - "${config-path}/agent/**"
            - "!$test"
          deny: *belay
          allow:
            - github.com/belay/belay$
            - github.com/belay/belay/agent
            - github.com/belay/belay/internal/diff
            - github.com/belay/belay/internal/shell
        services:
          list-mode: lax
          files:
            - "${config-path}/internal/daemon/**"
            - "${config-path}/internal/demo/**"
            - "${config-path}/internal/hooks/**"
            - "${config-path}/internal/render/**"
            - "!$test"
          deny: *belay
          allow:
            - github.com/belay/belay$
            - github.com/belay/belay/internal/config
            - github.com/belay/belay/internal/disk
            - github.com/belay/belay/internal/home
            - github.com/belay/belay/internal/hooks/install
            - github.com/belay/belay/internal/ipc
            - github.com/belay/belay/internal/process
            - github.com/belay/belay/internal/scripted
            - github.com/belay/belay/internal/shell
            - github.com/belay/belay/internal/watch
        application:
          list-mode: lax
          files:
            - "${config-path}/internal/app/**"
            - "!$test"
          deny: *belay
          allow:
            - github.com/belay/belay$
            - github.com/belay/belay/agent
            - github.com/belay/belay/internal/config
            - github.com/belay/belay/internal/daemon
            - github.com/belay/belay/internal/disk
            - github.com/belay/belay/internal/home
            - github.com/belay/belay/internal/hooks
            - github.com/belay/belay/internal/shell
        interfaces:
          list-mode: lax
          files:
            - "${config-path}/internal/acp/**"
            - "${config-path}/internal/tui/**"
            - "${config-path}/internal/web/**"
            - "!$test"
          deny: *belay
          allow:
            - github.com/belay/belay$
            - github.com/belay/belay/agent
            - github.com/belay/belay/internal/app
            - github.com/belay/belay/internal/config
            - github.com/belay/belay/internal/diff
            - github.com/belay/belay/internal/render
            - github.com/belay/belay/internal/shell
        transport:
          list-mode: lax
          files:
            - "${config-path}/internal/transfer/httptransport/**"
            - "!$test"
          deny: *belay
          allow:
            - github.com/belay/belay$
            - github.com/belay/belay/internal/app
            - github.com/belay/belay/internal/workspace
        cli:
          list-mode: lax
          files:
            - "${config-path}/internal/cli/**"
            - "!$test"
          deny: *belay
          allow:
            - github.com/belay/belay$
            - github.com/belay/belay/agent
            - github.com/belay/belay/internal/acp
            - github.com/belay/belay/internal/app
            - github.com/belay/belay/internal/config
            - github.com/belay/belay/internal/daemon
            - github.com/belay/belay/internal/demo
            - github.com/belay/belay/internal/diff
            - github.com/belay/belay/internal/disk
            - github.com/belay/belay/internal/home
            - github.com/belay/belay/internal/hooks
            - github.com/belay/belay/internal/render
            - github.com/belay/belay/internal/scripted
            - github.com/belay/belay/internal/shell
            - github.com/belay/belay/internal/transfer/httptransport
            - github.com/belay/belay/internal/tui
            - github.com/belay/belay/internal/web
        fleet:
          list-mode: lax
          files:
            - "${config-path}/internal/fleet/**"
            - "!$test"
          deny: *belay
          allow:
            - github.com/belay/belay$
            - github.com/belay/belay/agent
            - github.com/belay/belay/internal/app
            - github.com/belay/belay/internal/cli
            - github.com/belay/belay/internal/config
            - github.com/belay/belay/internal/disk
            - github.com/belay/belay/internal/home
            - github.com/belay/belay/internal/render
            - github.com/belay/belay/internal/transfer/httptransport
            - github.com/belay/belay/internal/web
        command:
          list-mode: lax
          files:
            - "${config-path}/cmd/belay/**"
            - "!$test"
          deny: *belay
          allow:
            - github.com/belay/belay/internal/cli
        fleet-command:
          list-mode: lax
          files:
            - "${config-path}/cmd/belay-fleet/**"
            - "!$test"
          deny: *belay
          allow:
            - github.com/belay/belay/internal/fleet
        examples:
          list-mode: lax
          files:
            - "${config-path}/examples/**"
            - "!$test"
          deny: *belay
          allow:
            - github.com/belay/belay$
            - github.com/belay/belay/agent
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable:
    - gofmt
    - goimports
