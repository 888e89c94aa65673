# "goreleaser release --snapshot --clean" builds the archives in dist/ and publishes nothing.
version: 2
project_name: belay

before:
  hooks:
    - mkdir -p completions
    - sh -c 'go run ./cmd/belay completion bash >completions/belay.bash'
    - sh -c 'go run ./cmd/belay completion zsh >completions/_belay'
    - sh -c 'go run ./cmd/belay completion fish >completions/belay.fish'

builds:
  - &build
    id: belay
    binary: belay
    main: ./cmd/belay
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/belay/belay/internal/cli.release=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - <<: *build
    id: belay-fleet
    binary: belay-fleet
    main: ./cmd/belay-fleet

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    wrap_in_directory: true
    files: [LICENSE, internal/secret/LICENSE.gitleaks, README.md, CHANGELOG.md, docs/*, completions/*]

checksum:
  name_template: checksums.txt

changelog:
  disable: true

release:
  draft: true
  github: {owner: belay, name: belay}
