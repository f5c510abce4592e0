---
- name: Make sure that there is a host to test
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Molecule would pass a play that matches no host
      ansible.builtin.assert:
        that: groups['all'] | length > 0

- name: Verify
  hosts: all
  gather_facts: false
  roles:
    - role: wslcuda.gpu.verify
      verify_cuda: "{{ gpu_cuda }}"
      verify_venv: "{{ gpu_venv }}"
      verify_packages: "{{ gpu_packages }}"
      verify_capabilities: ["8.0"]
      verify_arch_list: ["8.0"]
      verify_gpu: false
  tasks:
    - name: Only the checks that need a GPU or its driver were left out
      ansible.builtin.assert:
        that: not_passed | reject('eq', 'cuDNN loads') | list == ['nvcc program on GPU', 'torch on GPU 0']
      vars:
        not_passed: "{{ verify_result.checks | rejectattr('result', 'eq', 'passed') | map(attribute='name') | list }}"
