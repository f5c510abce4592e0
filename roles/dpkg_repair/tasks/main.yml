---
- name: Finish dpkg's earlier work
  wslcuda.gpu.dpkg_repair:
  become: true
