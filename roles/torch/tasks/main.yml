---
- name: Find out who will own the virtual environment
  tags: [torch, environment]
  wslcuda.gpu.owner_info:
    user: "{{ torch_user | default(omit, true) }}"
  become: false
  register: __torch_login

# In place of python3 -m venv.
- name: Create the virtual environment
  tags: [torch, environment]
  wslcuda.gpu.environment:
    step: create
  args: &torch_options
    path: "{{ torch_venv }}"
    python: "{{ torch_python }}"
    packages: "{{ torch_packages }}"
    extras: "{{ torch_extras }}"
    wheels: "{{ torch_wheels }}"
    files: "{{ torch_files }}"
    additions: "{{ torch_additions }}"
    resolution: "{{ torch_resolution }}"
    addons: "{{ torch_addons }}"
    variables: "{{ torch_variables }}"
    image: "{{ torch_image | default(omit, true) }}"
    conda_prefix: "{{ torch_conda_prefix | default(omit, true) }}"
    conda_channel: "{{ torch_conda_channel | default(omit, true) }}"
    installer: "{{ torch_installer | default(omit, true) }}"
    index_url: "{{ torch_index_url | default(omit, true) }}"
    cuda: "{{ torch_cuda | default(omit, true) }}"
    cuda_home: "{{ torch_cuda_home | default(omit, true) }}"
    arch_list: "{{ torch_arch_list }}"
    pypi_mirror: "{{ torch_pypi_mirror | default(omit, true) }}"
    python_mirror: "{{ torch_python_mirror | default(omit, true) }}"
    uv: "{{ torch_uv | default(omit, true) }}"
  become: "{{ not __torch_login.owner.is_caller }}"
  become_user: "{{ __torch_login.owner.name }}"

# In place of pip install torch torchvision torchaudio --index-url .../cuXYZ.
- name: Install torch and the other packages, all or nothing
  tags: [torch, environment]
  wslcuda.gpu.environment:
    step: install
  args: *torch_options
  become: "{{ not __torch_login.owner.is_caller }}"
  become_user: "{{ __torch_login.owner.name }}"

# It writes wslcuda/constraints.txt, names that in pip.conf, and adds to bin/activate.
- name: Pin torch against later installs, and give the environment its toolkit
  tags: [torch, environment]
  wslcuda.gpu.environment:
    step: guard
  args: *torch_options
  become: "{{ not __torch_login.owner.is_caller }}"
  become_user: "{{ __torch_login.owner.name }}"
