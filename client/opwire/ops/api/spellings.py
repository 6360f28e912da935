"""What NumPy, SciPy, PyTorch and ONNX call the ops, for searches and for errors."""

from functools import cache

# Each line is an op, and then its names elsewhere. It leaves out the names that the op's own
# declaration has, and those that differ from one of them only in case or underscores.
_SPELLINGS = """
abs absolute fabs
absolute_difference_loss l1_loss
acos arccos
acosh arccosh
asin arcsin
atan arctan
atanh arctanh
asinh arcsinh
avgpool2d avg_pool2d GlobalAveragePool
avgpool3dnew avg_pool3d
batchnorm BatchNorm1d BatchNorm2d
bitcast view
boolean_and logical_and
boolean_not logical_not
boolean_or logical_or
boolean_xor logical_xor
broadcast_to expand
broadcast_as expand_as
cast astype CastLike
choice multinomial
clip_by_global_norm clip_grad_norm_
clipbyvalue clip clamp
col2im fold
concat concatenate cat hstack vstack
cond If
conv3dnew conv3d
convolution correlate
cosinesimilarity cosine_similarity
countNonZero count_nonzero
create empty
cumprod cumulative_prod
cumsum cumulative_sum
deconv2d conv_transpose2d
deconv3d conv_transpose3d
depth_to_space pixel_shuffle
digamma psi
divide true_divide
embedding_lookup embedding
equals eq equal
euclidean pairwise_distance
expand_dims unsqueeze
eye identity EyeLike
fill full
fill_as full_like
floordiv floor_divide
floormod remainder mod
gather take index_select
greater gt
greater_equal ge
histogram histc
huber_loss smooth_l1_loss
igamma gammainc
igammac gammaincc
im2col unfold
image_resize interpolate Resize Upsample
layer_norm LayerNormalization
leakyrelu leaky_relu
less lt
less_equal le
lgamma gammaln
lin_space linspace
log_loss binary_cross_entropy BCELoss
log_matrix_determinant slogdet
log_poisson_loss poisson_nll_loss
lrn local_response_norm
lstmLayer LSTM
lu lu_factor
matmul mm bmm Gemm
matmul_integer MatMulInteger
matrix_band_part tril Trilu
matrix_determinant det
matrix_diag diag_embed
matrix_diag_part diagonal
matrix_inverse inv inverse
matrix_set_diag fill_diagonal
maxpool2d max_pool2d GlobalMaxPool
maxpool3dnew max_pool3d
mean_sqerr_loss mse_loss
multi_head_dot_product_attention MultiheadAttention
neg negative
not_equals ne not_equal
nth_element kthvalue
ones_as ones_like
percentile quantile median
permute permute_dims moveaxis movedim swapaxes
Pow power
precise_gelu gelu
random_bernoulli bernoulli
random_exponential exponential
random_gamma standard_gamma
random_multinomial Multinomial
random_normal normal randn RandomNormalLike
random_poisson poisson
random_shuffle shuffle permutation randperm
randomuniform uniform rand randint RandomUniformLike
range arange
rank ndim
reduce_logsumexp logsumexp
reduce_max max amax
reduce_mean mean average
reduce_min min amin
reduce_norm2 norm vector_norm
reduce_prod prod
reduce_stdev std
reduce_sum sum
reduce_variance var
repeat repeat_interleave
replace_nans nan_to_num
reshape view ravel
reverse flip
rms_normalize rms_norm RMSNormalization
rshift_bits right_shift bitwise_right_shift BitShift
scaled_dot_product_attention Attention
scatter_add index_add
scatter_nd_update index_put
select where masked_fill
shift_bits left_shift bitwise_left_shift BitShift
sigm_cross_entropy_loss binary_cross_entropy_with_logits BCEWithLogitsLoss
sigmoid expit
size numel
space_to_depth pixel_unshuffle
sparse_softmax_cross_entropy_loss_with_logits cross_entropy CrossEntropyLoss SoftmaxCrossEntropyLoss
split chunk array_split
stop_gradient detach
strided_slice narrow
swish silu
tensormmul tensordot
tf_atan2 arctan2 atan2
toggle_bits invert bitwise_not bitwise_invert
top_k topk
triangular_solve solve_triangular
triu Trilu
unique_with_counts unique_counts
unstack unbind
Where argwhere nonzero
while_loop Loop
xw_plus_b linear addmm Gemm
zeros_as zeros_like
"""


def normalized(name: str) -> str:
    """Without its case, its underscores, or a module in front as in `torch.nn.functional.relu`."""
    return name.strip().rpartition(".")[2].removesuffix("()").replace("_", "").lower()


@cache
def spellings() -> dict[str, list[str]]:
    """By an op's name, its names elsewhere."""
    return {name: others for name, *others in map(str.split, _SPELLINGS.strip().splitlines())}


def spelled(name: str) -> list[str]:
    """The ops that another library calls by this name."""
    wanted = normalized(name)
    return [op for op, others in spellings().items() if wanted in map(normalized, others)]
