---
- name: Delete NVIDIA's downloaded debs, and the backups of earlier runs
  tags: [clean, system]
  wslcuda.gpu.clean:
    runs: "{{ clean_runs }}"
  become: true
