"""Install NVIDIA's repositories, toolkits, cuDNN and drivers, and purge what conflicts."""
