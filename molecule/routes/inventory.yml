---
all:
  vars:
    wslcuda_no_gpu_check: true
    wslcuda_no_build_deps: true
    wslcuda_cuda: ["11.7", "11.8"]
    wslcuda_local_installer: true
    wslcuda_cudnn: true
    wslcuda_venv: ~/.venvs/cuda-11.7
    wslcuda_with: [six==1.16.0]
    wslcuda_libtorch: ~/libtorch
