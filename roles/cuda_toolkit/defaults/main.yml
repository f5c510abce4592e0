---
cuda_toolkit_avoid: []
