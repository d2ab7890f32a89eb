# `goreleaser release --snapshot --clean` builds all of this into dist/ and publishes nothing.
version: 2
project_name: entry

env:
  - CGO_ENABLED=0
  # A release sets ENTRY_IMAGE to the repository that its image is pushed to.
  - IMAGE={{ envOrDefault "ENTRY_IMAGE" "entry" }}

before:
  hooks: [sh packaging/extras.sh .extras]

builds:
  - &program
    id: entry
    main: ./cmd/entry
    binary: entry
    goos: [linux]
    goarch: [amd64, arm64]
    # The same flags as in the Dockerfile, so that both give the same bytes.
    flags: [-trimpath, -buildvcs=false]
    ldflags: ["-s -w -X entry/internal/cli/version.release={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - {<<: *program, id: entry-gate, main: ./cmd/entry-gate, binary: entry-gate}
  - {<<: *program, id: entry-oci, main: ./cmd/entry-oci, binary: entry-oci}
  - {<<: *program, id: entry-proxy, main: ./cmd/entry-proxy, binary: entry-proxy}

archives:
  - formats: [tar.gz]
    builds_info: &stamp {owner: root, group: root, mtime: "{{ .CommitDate }}"}
    files:
      - {src: LICENSE, info: *stamp}
      - {src: README.md, info: *stamp}
      - {src: entry.schema.json, info: *stamp}
      - {src: .extras/completions/*, dst: completions, info: *stamp}
      - {src: .extras/man/*/*, dst: man, info: *stamp}

nfpms:
  - formats: [deb, rpm, apk]
    description: A container init that gives a process a secret only if it was granted it
    maintainer: The entry project
    license: Apache-2.0
    section: admin
    mtime: "{{ .CommitDate }}"
    rpm: {buildhost: entry}
    contents:
      - {src: .extras/completions/entry.bash, dst: /usr/share/bash-completion/completions/entry}
      - {src: .extras/completions/entry.fish, dst: /usr/share/fish/vendor_completions.d/entry.fish}
      - {src: .extras/completions/entry.zsh, dst: /usr/share/zsh/vendor-completions/_entry, packager: deb}
      - {src: .extras/completions/entry.zsh, dst: /usr/share/zsh/site-functions/_entry, packager: rpm}
      - {src: .extras/completions/entry.zsh, dst: /usr/share/zsh/site-functions/_entry, packager: apk}
      - {src: .extras/man/man1/*, dst: /usr/share/man/man1/}
      - {src: .extras/man/man7/*, dst: /usr/share/man/man7/}
      - {src: entry.schema.json, dst: /usr/share/entry/entry.schema.json}
      - {src: LICENSE, dst: /usr/share/doc/entry/copyright}
      - {src: entry, dst: /usr/bin/entry-sh, type: symlink}

sboms:
  - artifacts: archive
    # The build's own records are enough, so nothing is looked up.
    args: ["$artifact", --output, "spdx-json=$document"]
    env: [SYFT_CHECK_FOR_APP_UPDATE=false]

checksum:
  name_template: checksums.txt

dockers:
  - goarch: amd64
    dockerfile: packaging/Dockerfile
    image_templates: ["{{ .Env.IMAGE }}:{{ .Version }}-amd64"]
    build_flag_templates: [--platform=linux/amd64, "--label=org.opencontainers.image.version={{ .Version }}"]
  - goarch: arm64
    dockerfile: packaging/Dockerfile
    image_templates: ["{{ .Env.IMAGE }}:{{ .Version }}-arm64"]
    build_flag_templates: [--platform=linux/arm64, "--label=org.opencontainers.image.version={{ .Version }}"]

docker_manifests:
  - name_template: "{{ .Env.IMAGE }}:{{ .Version }}"
    image_templates: ["{{ .Env.IMAGE }}:{{ .Version }}-amd64", "{{ .Env.IMAGE }}:{{ .Version }}-arm64"]

# The project has no public home to upload to.
release: {disable: true}
changelog: {disable: true}
