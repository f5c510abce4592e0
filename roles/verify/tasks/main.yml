---
- name: Find the environment's owner
  wslcuda.gpu.owner_info:
    user: "{{ verify_user | default(omit, true) }}"
  become: false
  register: __verify_login

- name: Run the checks
  wslcuda.gpu.verify:
    cuda: "{{ omit if verify_mps | bool else verify_cuda }}"
    extra_toolkits: "{{ verify_extra_toolkits }}"
    cudnn: "{{ verify_cudnn | default(omit, true) }}"
    libtorch: "{{ verify_libtorch | default(omit, true) }}"
    conda: "{{ verify_conda | default(omit, true) }}"
    mps: "{{ verify_mps }}"
    toolkit: "{{ verify_toolkit }}"
    venv: "{{ verify_venv | default(omit, true) }}"
    packages: "{{ verify_packages }}"
    capabilities: "{{ verify_capabilities }}"
    arch_list: "{{ verify_arch_list }}"
    gpu: "{{ verify_gpu }}"
    devices: "{{ verify_devices }}"
  become: "{{ not __verify_login.owner.is_caller }}"
  become_user: "{{ __verify_login.owner.name }}"
  register: verify_result
