---
# In place of apt-get install cuda-X-Y g++-N.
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

# In place of update-alternatives --set cuda /usr/local/cuda-X.Y.
- name: Make it the default, under WSL or where there is none
  tags: [cuda_toolkit, system]
  wslcuda.gpu.default_toolkit:
    cuda: "{{ cuda_toolkit_version }}"
  become: true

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

# In place of ln -s /usr/bin/gcc-N into the toolkit, and the same for g++.
- name: Link each nvcc to its gcc
  tags: [cuda_toolkit, system]
  wslcuda.gpu.nvcc_compiler:
    cuda: "{{ item }}"
    private_compiler: "{{ cuda_toolkit_private_compiler }}"
  loop: "{{ [cuda_toolkit_version] + cuda_toolkit_extra_versions }}"
  become: true

# In place of ln -s /usr/lib/wsl/lib/libcuda.so.1 /usr/local/lib/libcuda.so, and ldconfig.
- name: Link libcuda.so to WSL's driver
  tags: [cuda_toolkit, system]
  wslcuda.gpu.driver_link:
  become: true
  when: cuda_toolkit_result.lacks_driver_link

- name: Put nvcc on the PATH of login shells under WSL
  tags: [cuda_toolkit, system]
  ansible.builtin.copy:
    src: wslcuda.sh
    dest: /etc/profile.d/wslcuda.sh
    owner: root
    mode: "0644"
  become: true
  when: cuda_toolkit_result.is_wsl
