---
all:
  vars:
    wslcuda_install_driver: true
    wslcuda_cuda: "11.7"
    wslcuda_torch: none
    wslcuda_no_build_deps: true
