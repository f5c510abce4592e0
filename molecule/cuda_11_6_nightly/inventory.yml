---
all:
  vars:
    wslcuda_no_gpu_check: true
    wslcuda_cuda: "11.6"
    wslcuda_nightly: true
