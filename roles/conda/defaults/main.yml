---
conda_additions: []
