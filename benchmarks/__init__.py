"""./run bench: each pair side by side on lab hosts. See docs/performance.md."""
