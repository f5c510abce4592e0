"""Call one kernel of an add-on, and compare. This file runs alone, in an environment's Python.

Its arguments are the package's name and torch's name for the device.
"""

import importlib
import sys
from typing import Any, Callable, Dict, Tuple

# A call returns the kernel's result, the reference, and how far they may differ.
Comparison = Tuple[Any, Any, float]
Call = Callable[[Any], Comparison]
_HALF, _SINGLE = 2e-2, 1e-3


class Tensors:
    """This makes seeded inputs on one device."""

    def __init__(self, device: str) -> None:
        self.torch, self.device = _load("torch"), device
        self.torch.manual_seed(0)

    def draw(self, *shape: int) -> Any:
        return self.torch.randn(*shape).to(self.device)

    def make(self, values: object) -> Any:
        return self.torch.tensor(values).to(self.device)


def _load(module: str) -> Any:
    return importlib.import_module(module)


def _attend_plainly(query: Any) -> Any:
    """Return self-attention over (batch, tokens, heads, width), computed on the CPU."""
    heads = query.float().cpu().transpose(1, 2)
    weights = (heads @ heads.transpose(2, 3) / heads.shape[-1] ** 0.5).softmax(-1)
    return (weights @ heads).transpose(1, 2)


def _normalize_plainly(rows: Any) -> Any:
    rows = rows.float().cpu()
    return rows / (rows.pow(2).mean(-1, keepdim=True) + 1e-6).sqrt()


def _attend(module: str, function: str) -> Call:
    def call(tensors: Tensors) -> Comparison:
        query = tensors.draw(1, 64, 2, 64).half() / 2
        result = getattr(_load(module), function)(query, query, query)
        return result[0] if isinstance(result, tuple) else result, _attend_plainly(query), _HALF

    return call


def _decode_with_flashinfer(tensors: Tensors) -> Comparison:
    query = tensors.draw(1, 64, 2, 64).half() / 2
    result = _load("flashinfer").single_decode_with_kv_cache(query[0, 0], query[0], query[0])
    return result, _attend_plainly(query)[0, 0], _HALF


def _normalize_with_vllm(tensors: Tensors) -> Comparison:
    rows = tensors.draw(4, 64).half()
    result = tensors.torch.zeros_like(rows)
    _load("vllm._custom_ops").rms_norm(result, rows, tensors.torch.ones_like(rows[0]), 1e-6)
    return result, _normalize_plainly(rows), _HALF


def _normalize_with_sglang(tensors: Tensors) -> Comparison:
    rows = tensors.draw(4, 64).half()
    result = _load("sgl_kernel").rmsnorm(rows, tensors.torch.ones_like(rows[0]))
    return result, _normalize_plainly(rows), _HALF


def _quantize(tensors: Tensors) -> Comparison:
    functional, values = _load("bitsandbytes.functional"), tensors.draw(16, 64).clamp(-1, 1)
    packed, state = functional.quantize_4bit(values, quant_type="nf4")
    # Half the widest gap between NF4's sixteen levels is 0.152.
    return functional.dequantize_4bit(packed, state, quant_type="nf4"), values, 0.16


def _step_with_deepspeed(tensors: Tensors) -> Comparison:
    start, gradient, stepped = tensors.draw(64), tensors.draw(64), []
    for optimizer in (_load("deepspeed.ops.adam").FusedAdam, tensors.torch.optim.AdamW):
        weights = start.clone().requires_grad_()
        weights.grad = gradient.clone()
        optimizer([weights], lr=0.1, weight_decay=0.01).step()
        stepped.append(weights)
    return stepped[0], stepped[1], _SINGLE


def _scatter(tensors: Tensors) -> Comparison:
    values = tensors.draw(8)
    result = _load("torch_scatter").scatter_max(values, tensors.make([0] * 4 + [1] * 4))[0]
    return result, values.cpu().view(2, 4).max(1)[0], 0


def _compress_rows(tensors: Tensors) -> Comparison:
    _load("torch_sparse")
    result = tensors.torch.ops.torch_sparse.ind2ptr(tensors.make([0, 0, 2]), 3)
    return result, tensors.make([0, 2, 2, 3]), 0


def _find_nearest(tensors: Tensors) -> Comparison:
    points = tensors.draw(8, 3)
    return _load("torch_cluster").knn(points, points, 1)[1], tensors.torch.arange(8), 0


def _build_spline_basis(tensors: Tensors) -> Comparison:
    arguments = tensors.make([[0.125]]), tensors.make([5]), tensors.make([1]).byte(), 1
    return _load("torch_spline_conv").spline_basis(*arguments)[0], tensors.make([[0.5, 0.5]]), 0


def _multiply_segments(tensors: Tensors) -> Comparison:
    rows, weights = tensors.draw(8, 16), tensors.draw(1, 16, 32)
    result = _load("pyg_lib.ops").segment_matmul(rows, tensors.make([0, 8]), weights)
    return result, rows.cpu() @ weights[0].cpu(), _HALF


def _suppress_with_mmcv(tensors: Tensors) -> Comparison:
    boxes, scores = tensors.make([[0.0, 0, 4, 4]] * 2), tensors.make([0.5, 0.9])
    return _load("mmcv.ops").nms(boxes, scores, 0.5)[1], tensors.make([1]), 0


def _suppress_with_detectron2(tensors: Tensors) -> Comparison:
    boxes, scores = tensors.make([[2.0, 2, 4, 4, 0]] * 2), tensors.make([0.5, 0.9])
    return _load("detectron2.layers").nms_rotated(boxes, scores, 0.5), tensors.make([1]), 0


def _measure_with_pytorch3d(tensors: Tensors) -> Comparison:
    left, right = tensors.draw(1, 8, 3), tensors.draw(1, 8, 3)
    nearest = tensors.torch.cdist(left.cpu(), right.cpu()).min(2, keepdim=True)[0]
    return _load("pytorch3d.ops").knn_points(left, right).dists, nearest**2, _SINGLE


def _scan_with_mamba(tensors: Tensors) -> Comparison:
    ops, draw = _load("mamba_ssm.ops.selective_scan_interface"), tensors.draw
    inputs = draw(1, 4, 16), draw(1, 4, 16).abs(), -draw(4, 8).abs(), draw(1, 8, 16), draw(1, 8, 16)
    return ops.selective_scan_fn(*inputs), ops.selective_scan_ref(*inputs), _HALF


def _convolve_causally(tensors: Tensors) -> Comparison:
    ops = _load("causal_conv1d.causal_conv1d_interface")
    inputs = tensors.draw(1, 8, 16), tensors.draw(8, 4)
    return ops.causal_conv1d_fn(*inputs), ops.causal_conv1d_ref(*inputs), _HALF


def _rotate_with_gsplat(tensors: Tensors) -> Comparison:
    scales = tensors.make([[1.0] * 3] * 4)
    result = _load("gsplat").quat_scale_to_covar_preci(tensors.draw(4, 4), scales)[0]
    return result, tensors.torch.eye(3).expand(4, 3, 3), _SINGLE


def _ask_llama_cpp(tensors: Tensors) -> Comparison:
    """Ask only whether it finds the GPU: a kernel would need a model."""
    return tensors.make(_load("llama_cpp").llama_supports_gpu_offload()), tensors.make(True), 0


CALLS: Dict[str, Call] = {
    "bitsandbytes": _quantize,
    "causal-conv1d": _convolve_causally,
    "deepspeed": _step_with_deepspeed,
    "detectron2": _suppress_with_detectron2,
    "flash-attn": _attend("flash_attn", "flash_attn_func"),
    "flash-attn-3": _attend("flash_attn_interface", "flash_attn_func"),
    "flash-attn-4": _attend("flash_attn.cute", "flash_attn_func"),
    "flashinfer-python": _decode_with_flashinfer,
    "gsplat": _rotate_with_gsplat,
    "llama-cpp-python": _ask_llama_cpp,
    "mamba-ssm": _scan_with_mamba,
    "mmcv": _suppress_with_mmcv,
    "mmcv-full": _suppress_with_mmcv,
    "pyg-lib": _multiply_segments,
    "pytorch3d": _measure_with_pytorch3d,
    "sglang": _normalize_with_sglang,
    "torch-cluster": _find_nearest,
    "torch-scatter": _scatter,
    "torch-sparse": _compress_rows,
    "torch-spline-conv": _build_spline_basis,
    "vllm": _normalize_with_vllm,
    "xformers": _attend("xformers.ops", "memory_efficient_attention"),
}


def compare(name: str, device: str) -> float:
    """Return the largest difference from the reference, or raise if that is too large."""
    result, reference, tolerance = CALLS[name](Tensors(device))
    # The copy waits for the kernel, so a failed launch shows here.
    result, reference = (each.detach().cpu().double() for each in (result, reference))
    if result.shape != reference.shape:
        raise ValueError(f"the result has shape {list(result.shape)}, not {list(reference.shape)}")
    difference = float((result - reference).abs().max())
    if not difference <= tolerance:  # Also for NaN.
        raise ValueError(f"the result is off by {difference:.3g}")
    return difference


if __name__ == "__main__":
    print(f"\nwithin {compare(sys.argv[1], sys.argv[2]):.1e} of the reference")
