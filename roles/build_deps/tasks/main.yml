---
# In place of apt-get install libjpeg-dev zlib1g-dev libfreetype-dev libgdal-dev ...
- name: Install the headers and tools that Pillow, GDAL and torch extensions build with
  tags: [build_deps, system]
  wslcuda.gpu.packages:
    names: "{{ build_deps_packages + build_deps_extra_packages }}"
    versions: "{{ build_deps_versions }}"
  become: true
