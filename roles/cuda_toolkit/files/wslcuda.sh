# Written by wslcuda: puts the default CUDA toolkit on PATH.
case ":$PATH:" in
    *:/usr/local/cuda/bin:*) ;;
    *) export PATH="/usr/local/cuda/bin:$PATH" ;;
esac
