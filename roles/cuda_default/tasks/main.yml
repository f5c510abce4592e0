---
- name: Point /usr/local/cuda at the chosen toolkit
  tags: [cuda_default, system]
  wslcuda.gpu.default_toolkit:
    cuda: "{{ cuda_default_version }}"
    is_chosen: true
  become: true
