---
# In place of apt-get install on cuDNN's library and -dev packages.
- name: Install the cuDNN library and headers that match the toolkit
  tags: [cudnn, system]
  wslcuda.gpu.cudnn:
    cuda: "{{ cudnn_cuda }}"
    major: "{{ cudnn_major | default(omit, true) }}"
    mirror: "{{ cudnn_mirror | default(omit, true) }}"
    fingerprint: "{{ cudnn_key | default(omit, true) }}"
  become: true
