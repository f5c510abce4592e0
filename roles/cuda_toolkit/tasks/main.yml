---
- name: Install the toolkit and its compiler
  wslcuda.gpu.toolkit:
    cuda: "{{ cuda_toolkit_version }}"
    avoid: "{{ cuda_toolkit_avoid }}"
    versions: "{{ cuda_toolkit_versions }}"
    selection: "{{ cuda_toolkit_selection | default(omit, true) }}"
  become: true
  register: cuda_toolkit_result

- name: Install the further toolkits
  wslcuda.gpu.toolkit:
    cuda: "{{ item }}"
    extra: true
    avoid: "{{ cuda_toolkit_avoid }}"
    selection: "{{ cuda_toolkit_extra_selections[item] | default(omit, true) }}"
  loop: "{{ cuda_toolkit_extra_versions }}"
  become: true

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
