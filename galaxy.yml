---
namespace: wslcuda
name: gpu
version: 0.1.0
readme: README.md
description: A CUDA toolkit and a matching PyTorch on WSL2, proven by running them.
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
