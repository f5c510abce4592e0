---
all:
  vars:
    wslcuda_no_gpu_check: true
    wslcuda_no_build_deps: true
    wslcuda_cuda: "11.1"
    wslcuda_torch: none
    wslcuda_slim: true
