---
- name: Point /usr/local/cuda at the toolkit
  wslcuda.gpu.default_toolkit:
    cuda: "{{ cuda_default_version }}"
  become: true
