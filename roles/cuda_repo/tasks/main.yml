---
# In place of fetching NVIDIA's key and cuda-*.pin, adding the repository, and apt-get update.
- name: Choose NVIDIA's repository, and install its signing key if the fingerprint matches
  tags: [cuda_repo, system]
  wslcuda.gpu.repository_key:
    cuda: "{{ cuda_repo_version | default(omit, true) }}"
    extra: "{{ cuda_repo_extra_versions }}"
    lenders: "{{ cuda_repo_lenders }}"
    installer: "{{ cuda_repo_installer | default(omit, true) }}"
    installer_sha256: "{{ cuda_repo_installer_sha256 | default(omit, true) }}"
    mirror: "{{ cuda_repo_mirror | default(omit, true) }}"
    fingerprint: "{{ cuda_repo_key | default(omit, true) }}"
  become: true
  register: __cuda_repo_key

- name: Write the apt source, NVIDIA's priority pin and the pin that guards the driver
  tags: [cuda_repo, system]
  ansible.builtin.copy:
    dest: "{{ item.path }}"
    content: "{{ item.text }}"
    owner: root
    mode: "0644"
  loop: "{{ __cuda_repo_key.files }}"
  loop_control:
    label: "{{ item.path }}"
  become: true
  register: __cuda_repo_files

# Not a handler: the next role needs the list, and a rejected signature must stop the run here.
- name: Update apt's package list for that source  # noqa: no-handler
  tags: [cuda_repo, system]
  wslcuda.gpu.apt_list:
    source: "{{ item }}"
  loop: "{{ __cuda_repo_key.sources }}"
  become: true
  when: __cuda_repo_key is changed or __cuda_repo_files is changed
