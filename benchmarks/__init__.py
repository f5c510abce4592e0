"""./run bench: each pair side by side on lab hosts. See docs/internals/performance.md."""
