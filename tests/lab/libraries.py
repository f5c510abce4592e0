"""Stand-ins for WSL's driver library and for cuDNN 8.5, which link as the real ones do."""

from tests.lab import cache

# The two functions that the real cuDNN 8.5 asks of a driver before it makes a descriptor.
_DRIVER = """
int cuInit(unsigned flags) { return 0; }
int cuOccupancyMaxActiveBlocksPerMultiprocessor() { return 0; }
"""
_CUDNN = r"""
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
long cudnnGetVersion() { return 8500; }
int cudnnCreateConvolutionDescriptor(void **descriptor) {
    if (dlopen("libcudnn_cnn_infer.so.8", RTLD_NOW)) return 0;
    printf("Could not load library libcudnn_cnn_infer.so.8. Error: %s\n", dlerror());
    fflush(stdout);
    abort();
}
"""


def folder():
    def build(root):
        def link(name, source, *flags):
            own = [f"-Wl,-soname,{name}", "-Wl,-rpath,$ORIGIN", "-s", "-o", name]
            argv = ["gcc", "-shared", "-fPIC", *own, "-x", "c", "-", "-x", "none", *flags]
            cache.run(*argv, input=source, cwd=root)

        link("libcuda.so.1", _DRIVER)
        link("libcuda.so", _DRIVER)  # Only to link against, by that name.
        link("libcudnn_cnn_infer.so.8", "", "-Wl,--no-as-needed", "libcuda.so")
        link("libcudnn.so.8", _CUDNN, "-ldl")
        (root / "libcuda.so").unlink()

    return cache.cached("libraries", build, __file__)
