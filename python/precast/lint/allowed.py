"""The parts of PyTorch that a forward may use. Anything that is not listed is reported."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


METADATA = _words("""
    shape dtype device ndim layout itemsize nbytes requires_grad is_cuda is_cpu size stride dim
    ndimension numel nelement element_size storage_offset data_ptr get_device is_contiguous
    is_floating_point is_complex is_tensor is_autocast_enabled is_grad_enabled get_default_dtype
    finfo iinfo Size broadcast_shapes promote_types result_type no_grad inference_mode
    set_grad_enabled
""")
HOST_PREFIXES = ("torch.cuda.", "torch.device", "torch.nn.modules.utils.")
_ALLOCATIONS = _words("""
    empty zeros ones full empty_like zeros_like ones_like full_like empty_strided new_empty
    new_zeros new_ones new_full new_empty_strided zero_ fill_ tensor
""")
_VIEWS = _words("""
    view view_as reshape reshape_as flatten unflatten ravel squeeze unsqueeze squeeze_ unsqueeze_
    transpose t permute movedim moveaxis swapaxes swapdims expand expand_as broadcast_to narrow
    select as_strided unfold diagonal detach requires_grad_ split chunk unbind broadcast_tensors
""")
_COPIES = _words("""
    contiguous clone copy_ to cuda type type_as float double half bfloat16 int long short char byte
    bool
""")
WITHOUT_ARITHMETIC = _ALLOCATIONS | _VIEWS | _COPIES
VIEWING_ATTRIBUTES = _words("T mT data")
VIEWING_MODULES = _words("Flatten Unflatten")
# These are the starts of names, as of `weight_ih_l0`.
MODULE_TENSORS = _words("""
    weight bias running_mean running_var num_batches_tracked pos_weight in_proj_weight in_proj_bias
    q_proj_weight k_proj_weight v_proj_weight
""")
SUBMODULES = _words("""
    out_proj self_attn multihead_attn linear1 linear2 norm norm1 norm2 norm3 encoder decoder layers
""")
MODULE_METHODS = _words("to cuda float half bfloat16 eval train requires_grad_")

# These may be given a tensor, and do not look at its elements.
HARMLESS_BUILTINS = _words("len isinstance hasattr print type id repr str format callable")
HIDDEN_CODE = _words("""
    builtins.eval builtins.exec builtins.__import__ builtins.globals builtins.vars builtins.locals
    importlib.import_module operator.methodcaller operator.attrgetter
""")
KERNEL_DECORATORS = _words("""
    triton.jit triton.runtime.jit triton.runtime.jit.jit triton.experimental.gluon.jit
""")
