"""Operators known to hold no matrix product or convolution, and so to count zero.

Views, and what torch tags as element-wise or as a reduction, are free too. Any other operator
without a formula is reported as unknown.
"""


def full_names(names: str, namespace: str = "aten") -> frozenset[str]:
    """The full names of operators that are listed with spaces between them."""
    return frozenset(f"{namespace}::{name}" for name in names.split())


# These read only the shape and type of the tensor that they are called on.
SHAPE_ONLY = full_names("""
    empty_like zeros_like ones_like full_like rand_like randn_like randint_like new_empty
    new_empty_strided new_zeros new_ones new_full is_same_size _assert_tensor_metadata
    _nested_tensor_from_mask_left_aligned
""")

NORMS = full_names("layer_norm group_norm batch_norm instance_norm")

# Each axis of their output is an axis of an input, or has size 1.
AXIS_PRESERVING = full_names("""
    _to_copy copy fill zero masked_fill flip roll tril triu complex polar rsub floor_divide
    eq ne ge gt le lt abs xlogy copysign heaviside _conj_physical
    gelu elu celu mish leaky_relu threshold hardtanh hardsigmoid hardswish _prelu_kernel
    _softmax _log_softmax _safe_softmax _masked_softmax cumsum cumprod logcumsumexp
    embedding index_select _weight_norm_interface
""")

_OTHER_ATEN = """
    cat stack repeat repeat_interleave rot90 block_diag diag_embed trace addr linalg_cross
    constant_pad_nd reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d
    replication_pad2d replication_pad3d im2col col2im pixel_shuffle pixel_unshuffle
    channel_shuffle _pack_padded_sequence resize resize_as set lift one_hot

    index _unsafe_index index_put _index_put_impl index_add index_copy index_fill index_reduce
    gather scatter scatter_add scatter_reduce take put masked_scatter masked_select nonzero
    nonzero_static slice_scatter select_scatter diagonal_scatter as_strided_scatter
    embedding_renorm segment_reduce

    sort topk kthvalue median nanmedian mode cummax cummin searchsorted bucketize isin bincount
    histc _unique _unique2 unique_dim unique_consecutive equal allclose _is_all_true
    _is_any_true _local_scalar_dense _assert_async _aminmax

    glu log_sigmoid_forward rrelu_with_noise native_dropout renorm native_layer_norm
    native_group_norm native_batch_norm _native_batch_norm_legit_no_training
    _native_batch_norm_legit _batch_norm_no_update _batch_norm_with_update
    mse_loss huber_loss smooth_l1_loss nll_loss_forward binary_cross_entropy
    binary_cross_entropy_with_logits

    avg_pool2d avg_pool3d _adaptive_avg_pool2d _adaptive_avg_pool3d adaptive_max_pool2d
    adaptive_max_pool3d max_pool2d_with_indices max_pool3d_with_indices max_unpool2d max_unpool3d
    upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d
    _upsample_nearest_exact2d upsample_linear1d upsample_bilinear2d upsample_trilinear3d
    upsample_bicubic2d grid_sampler_2d grid_sampler_3d _fft_r2c _fft_c2r _fft_c2c

    uniform normal bernoulli exponential random multinomial cauchy geometric log_normal
    linspace logspace

    quantize_per_tensor quantize_per_tensor_dynamic quantize_per_channel dequantize int_repr
    q_scale q_zero_point qscheme quantized_max_pool1d quantized_max_pool2d
    fake_quantize_per_tensor_affine_cachemask fake_quantize_per_channel_affine_cachemask
    _fake_quantize_per_tensor_affine_cachemask_tensor_qparams
"""

_QUANTISED = """
    add add_relu add_scalar mul mul_relu mul_scalar cat clamp threshold dropout softmax sigmoid
    relu6 elu celu leaky_relu prelu hardswish layer_norm group_norm instance_norm batch_norm2d
    batch_norm2d_relu batch_norm3d batch_norm3d_relu max_pool1d max_pool2d embedding_byte
    embedding_4bit
"""

_BITSANDBYTES = """
    quantize_4bit dequantize_4bit quantize_blockwise dequantize_blockwise int8_vectorwise_quant
    int8_vectorwise_dequant int8_double_quant int8_mm_dequant
"""

_TORCHAO = """
    choose_qparams_affine quantize_affine dequantize_affine choose_scale_float8
    quantize_affine_float8 dequantize_affine_float8 quantize_affine_float8_non_decomposed
    dequantize_affine_float8_non_decomposed
"""

FREE = SHAPE_ONLY.union(
    NORMS,
    AXIS_PRESERVING,
    full_names(_OTHER_ATEN),
    full_names(_QUANTISED, "quantized"),
    full_names(_BITSANDBYTES, "bitsandbytes"),
    full_names(_TORCHAO, "torchao"),
)
