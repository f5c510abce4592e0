---
# In place of dpkg --configure -a, and apt-get --fix-broken install.
- name: Configure or remove the packages that an interrupted dpkg left half way
  tags: [dpkg_repair, system]
  wslcuda.gpu.dpkg_repair:
  become: true
