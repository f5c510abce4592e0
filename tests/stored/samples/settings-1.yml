format: 1
cuda: 11.7
python: 3.10
venv: ~/paper/.venv
nightly: no
purge: none
gpu: [RTX 3080, sm_75]
torch_mirror: https://mirror.example/whl
