---
# In place of apt-get install cuda-X-Y g++-N, and adding /usr/local/cuda/bin to PATH.
- name: Install the CUDA toolkit and a gcc that its nvcc accepts, without a driver
  tags: [cuda_toolkit, system]
  wslcuda.gpu.toolkit:
    cuda: "{{ cuda_toolkit_version }}"
    avoid: "{{ cuda_toolkit_avoid }}"
    slim: "{{ cuda_toolkit_slim }}"
    private_compiler: "{{ cuda_toolkit_private_compiler }}"
    versions: "{{ cuda_toolkit_versions }}"
    selection: "{{ cuda_toolkit_selection | default(omit, true) }}"
  become: true
  register: cuda_toolkit_result

- name: Install the further toolkits beside it
  tags: [cuda_toolkit, system]
  wslcuda.gpu.toolkit:
    cuda: "{{ item }}"
    extra: true
    avoid: "{{ cuda_toolkit_avoid }}"
    slim: "{{ cuda_toolkit_slim }}"
    private_compiler: "{{ cuda_toolkit_private_compiler }}"
    selection: "{{ cuda_toolkit_extra_selections[item] | default(omit, true) }}"
  loop: "{{ cuda_toolkit_extra_versions }}"
  become: true

- name: Put nvcc on the PATH of login shells under WSL
  tags: [cuda_toolkit, system]
  ansible.builtin.copy:
    dest: "{{ item.path }}"
    content: "{{ item.text }}"
    owner: root
    mode: "0644"
  loop: "{{ cuda_toolkit_result.files }}"
  loop_control:
    label: "{{ item.path }}"
  become: true
