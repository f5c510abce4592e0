---
- name: Install the toolkit and its compiler
  wslcuda.gpu.toolkit:
    cuda: "{{ cuda_toolkit_version }}"
    avoid: "{{ cuda_toolkit_avoid }}"
    versions: "{{ cuda_toolkit_versions }}"
    selection: "{{ cuda_toolkit_selection | default(omit, true) }}"
  become: true
  register: cuda_toolkit_result

- name: Put nvcc on the PATH of login shells under WSL
  ansible.builtin.copy:
    dest: "{{ item.path }}"
    content: "{{ item.text }}"
    owner: root
    mode: "0644"
  loop: "{{ cuda_toolkit_result.files }}"
  loop_control:
    label: "{{ item.path }}"
  become: true
