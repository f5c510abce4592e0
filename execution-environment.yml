---
# An image for AWX and ansible-navigator: ansible-builder build --tag wslcuda
version: 3

images:
  base_image:
    name: debian:bookworm-slim

dependencies:
  ansible_core:
    package_pip: ansible-core>=2.17
  ansible_runner:
    package_pip: ansible-runner>=2.4.3,<3

options:
  package_manager_path: /usr/bin/apt-get
  skip_pip_install: true

additional_build_files:
  - {src: pyproject.toml, dest: wslcuda}
  - {src: constraints.txt, dest: wslcuda}
  - {src: README.md, dest: wslcuda}
  - {src: CHANGELOG.md, dest: wslcuda}
  - {src: LICENSE, dest: wslcuda}
  - {src: galaxy.yml, dest: wslcuda}
  - {src: run, dest: wslcuda}
  - {src: meta, dest: wslcuda/meta}
  - {src: playbooks, dest: wslcuda/playbooks}
  - {src: plugins, dest: wslcuda/plugins}
  - {src: roles, dest: wslcuda/roles}
  - {src: wslcuda, dest: wslcuda/wslcuda}

additional_build_steps:
  prepend_base:
    - >-
      RUN apt-get update && apt-get install -y --no-install-recommends
      ca-certificates openssh-client python3-pip sshpass
  append_final:
    # site.yml asks the library for the stack, and the library carries the collection.
    - COPY _build/wslcuda /tmp/wslcuda
    - RUN $PYCMD -m pip install --no-cache-dir /tmp/wslcuda && rm -r /tmp/wslcuda
    - >-
      RUN $PYCMD -c 'import pathlib; from wslcuda import collection;
      collection.expose(pathlib.Path("/usr/share/ansible/collections"))'
