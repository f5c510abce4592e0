---
- name: Remove the toolkit's packages, unless it is in use
  tags: [remove_toolkit, system]
  wslcuda.gpu.remove_toolkit:
    cuda: "{{ remove_toolkit_version }}"
    approved: "{{ remove_toolkit_approved | default(omit) }}"
  become: true
