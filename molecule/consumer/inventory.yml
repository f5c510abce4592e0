---
all:
  vars:
    gpu_cuda: "12.6"
    gpu_venv: ~/.venvs/training
    gpu_index: "{{ torch_mirror | default('https://download.pytorch.org/whl') }}/cu126"
    gpu_packages: {torch: 2.14.0+cu126, torchvision: 0.29.0+cu126, torchaudio: 2.11.0+cu126}
