# Needs `hutch image build base`.
description: Debian with Python, pip, Node.js, git, curl and a C compiler. Root can install packages.
image: base
skills: [skill-creator]
max:
  network: {allow: ['*']}
