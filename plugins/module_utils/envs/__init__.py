"""Fill the places that hold torch: venvs, conda's environments and libtorch's folders."""
