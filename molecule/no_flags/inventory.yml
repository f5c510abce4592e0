---
all:
  vars:
    wslcuda_no_gpu_check: true
    wslcuda_no_build_deps: true
