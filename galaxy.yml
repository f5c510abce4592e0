---
namespace: wslcuda
name: gpu
version: 0.2.0
readme: README.md
description: Install a CUDA toolkit, PyTorch and an ML project on Linux and WSL2, and check that they work.
authors:
  - wslcuda maintainers
license:
  - Apache-2.0
tags:
  - linux
  - tools
  - cuda
  - pytorch
  - wsl
build_ignore:
  - .*
  - benchmarks
  - dist
  - execution-environment.yml
  - molecule
  - pyproject.toml
  - constraints.txt
  - run
  - scripts
  - tests
  - typings
  - wslcuda
