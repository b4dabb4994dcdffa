# Python, Node.js, git, curl and a compiler.
release: bookworm
packages:
  - ca-certificates
  - curl
  - file
  - g++
  - gcc
  - git
  - jq
  - less
  - libc6-dev
  - make
  - nodejs
  - npm
  - patch
  - procps
  - python-is-python3
  - python3
  - python3-dev
  - python3-pip
  - python3-venv
  - unzip
  - xz-utils
  - zip
env:
  LANG: C.UTF-8
  # What the user installs comes last, so that it never stands in for a program that root calls.
  PATH: /usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/home/user/.local/bin
setup: |
  # PEP 668 guards a system that has to last. Here pip may install, to ~/.local unless root runs it.
  printf '[global]\nbreak-system-packages = true\nroot-user-action = ignore\n' >/etc/pip.conf
  runuser -u user -- sh -ec 'cd; mkdir -p .local/bin .local/lib; echo "prefix=$PWD/.local" >.npmrc'
