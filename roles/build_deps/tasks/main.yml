---
- name: Install the headers and tools
  wslcuda.gpu.packages:
    names: "{{ build_deps_packages + build_deps_extra_packages }}"
    versions: "{{ build_deps_versions }}"
  become: true
