---
all:
  vars:
    wslcuda_no_gpu_check: true
    wslcuda_rootless: true
    wslcuda_cuda: "11.7"
