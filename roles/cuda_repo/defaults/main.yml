---
cuda_repo_extra_versions: []
