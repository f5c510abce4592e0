#!/bin/bash
# The usual steps by hand for CUDA 11.7 on WSL2, mended: a key, a gcc that nvcc accepts, a venv,
# a torch that exists for cu117, and a NumPy that it can use.
# usage: guide.sh system|download CUDA_MIRROR, or guide.sh wheels VENV TORCH_MIRROR
set -e
headers="libjpeg-dev zlib1g-dev libfreetype6-dev pkg-config libgdal-dev gdal-bin python3-dev"

case $1 in
    system | download)
        keyring=/usr/share/keyrings/cuda-archive-keyring.gpg
        sudo cp /keys/sha1.gpg $keyring
        echo "deb [signed-by=$keyring] $2/wsl-ubuntu/x86_64/ /" |
            sudo tee /etc/apt/sources.list.d/cuda-wsl-ubuntu-x86_64.list
        printf 'Package: *\nPin: release l=NVIDIA CUDA\nPin-Priority: 600\n' |
            sudo tee /etc/apt/preferences.d/cuda-repository-pin-600
        sudo apt-get update
        [ "$1" = system ] || only=--download-only
        sudo DEBIAN_FRONTEND=noninteractive apt-get -y $only install cuda-11-7 g++-11
        sudo DEBIAN_FRONTEND=noninteractive apt-get -y $only install $headers python3-venv
        ;;
    wheels)
        python3 -m venv "$2"
        "$2/bin/pip" install torch==2.0.1+cu117 torchvision==0.15.2+cu117 torchaudio==2.0.2+cu117 \
            'numpy<2' --extra-index-url "$3/cu117"
        ;;
esac
