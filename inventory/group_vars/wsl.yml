---
# Each flag of `wslcuda up` is a variable: --no-build-deps is wslcuda_no_build_deps.
# Quote versions, or YAML reads 3.10 as 3.1.
wslcuda_cuda: "11.7"
wslcuda_venv: ~/.venvs/cuda-11.7
wslcuda_purge: conflicts

ansible_python_interpreter: /usr/bin/python3
ansible_pipelining: true
