---
- name: Install the library and its headers
  wslcuda.gpu.cudnn:
    cuda: "{{ cudnn_cuda }}"
    major: "{{ cudnn_major | default(omit, true) }}"
    mirror: "{{ cudnn_mirror | default(omit, true) }}"
    fingerprint: "{{ cudnn_key | default(omit, true) }}"
  become: true
