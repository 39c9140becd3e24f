"""Goes through all of torch, so that a new version cannot add a product that counts zero."""

import re

import pytest
import torch
from torch import Tag, linalg
from torch.nn import functional as F

from harness.worker.cost.free_operators import FREE
from harness.worker.cost.operators import describe
from tests.cost.support import Calls, fast_count, macs, real_count

pytestmark = pytest.mark.filterwarnings("ignore")

CONTRACTS = re.compile(
    r"(?<!gam)mm(_|$)|(^|_|add)mv$|matmul$|matmul_(?!prec)|dot$|(?<!ra)inner|einsum|conv(\d|_|ol)|(?<!sample_bi)linear(_|$)"
    r"|(^|_|c|p)dist(ance)?(_|$)|cosine|attention|lstm|gru|rnn|^cov$|corrcoef|matrix_(pow|exp)"
    r"|embedding_bag|affine_grid|triplet"
)
A, B, ROWS, VECTOR, SQUARE = (3, 5), (5, 7), (7, 5), (5,), (4, 4)
BAG = torch.tensor([[0, 1, 2], [2, 1, 0]])


def recurrent(function, gates, states=1):
    """Three steps of a layer from 5 numbers to 4."""

    def run(x, state, *weights):
        state = [state] * 2 if states == 2 else state
        return function(x, state, weights, False, 1, 0.0, False, False, False)

    return run, [(3, 1, 5), (1, 1, 4), (4 * gates, 5), (4 * gates, 4)], 3 * gates * 4 * 9


def cell(function, gates, states=1):
    def run(x, state, *weights):
        return function(x, [state] * 2 if states == 2 else state, *weights)

    return run, [A, (3, 4), (4 * gates, 5), (4 * gates, 4)], 3 * gates * 4 * 9


def multi_head(x, into, out):
    return F.multi_head_attention_forward(
        x, x, x, 4, 2, into, None, None, None, False, 0, out, None
    )


# By a public function's name: a call, its arguments' shapes, and its MACs.
COUNTED = {
    "mm": (torch.mm, [A, B], 105),
    "matmul": (torch.matmul, [A, B], 105),
    "chain_matmul": (torch.chain_matmul, [A, B, (7, 1)], 35 + 15),
    "multi_dot": (lambda *each: linalg.multi_dot(each), [A, B, (7, 1)], 35 + 15),
    "bmm": (torch.bmm, [(2, *A), (2, *B)], 210),
    "addmm": (torch.addmm, [(7,), A, B], 105),
    "addbmm": (torch.addbmm, [(7,), (2, *A), (2, *B)], 210),
    "baddbmm": (torch.baddbmm, [(7,), (2, *A), (2, *B)], 210),
    "mv": (torch.mv, [A, VECTOR], 15),
    "addmv": (torch.addmv, [(3,), A, VECTOR], 15),
    "dot": (torch.dot, [VECTOR, VECTOR], 5),
    "vdot": (torch.vdot, [VECTOR, VECTOR], 5),
    "vecdot": (linalg.vecdot, [(3, 1, 5), ROWS], 105),
    "inner": (torch.inner, [A, ROWS], 105),
    "tensordot": (lambda a, b: torch.tensordot(a, b.T), [A, (5, 3)], 15),
    "einsum": (lambda a, b: torch.einsum("ij,ij->i", a, b), [A, A], 15),
    "linear": (F.linear, [A, ROWS], 105),
    "matrix_power": (lambda a: linalg.matrix_power(a, 3), [SQUARE], 128),
    "cov": (torch.cov, [A], 45),
    "corrcoef": (torch.corrcoef, [A], 45),
    **{
        f"conv{form}{n}d": (getattr(F, f"conv{form}{n}d"), [(1, 2, *[3] * n), (2, 2, *[1] * n)], m)
        for n, m in ((1, 12), (2, 36), (3, 108))
        for form in ("", "_transpose")
    },
}
ONLY_REAL = {
    "bilinear": (F.bilinear, [(2, 3), (2, 5), (7, *A)], 280),
    "convolution": (
        lambda x, w: torch.convolution(x, w, None, [1], [0], [1], False, [0], 1),
        [(1, 2, 9), (3, 2, 4)],
        6 * 24,
    ),
    "conv_tbc": (torch.conv_tbc, [(9, 1, 2), (4, 2, 3), (3,)], 6 * 24),
    "cdist": (lambda a, b: torch.cdist(a, b) + torch.cdist(a, b, 1), [(30, 5), (40, 5)], 12_000),
    "pdist": (torch.pdist, [(30, 5)], 435 * 5),
    "dist": (torch.dist, [A, VECTOR], 15),
    "pairwise_distance": (F.pairwise_distance, [(3, 1, 5), ROWS], 105),
    "cosine_similarity": (lambda a, b: F.cosine_similarity(a, b, -1), [(3, 1, 5), ROWS], 105),
    "cosine_embedding_loss": (lambda a: F.cosine_embedding_loss(a, a, torch.ones(3)), [A], 15),
    "triplet_margin_loss": (F.triplet_margin_loss, [A, A, A], 30),
    "triplet_margin_with_distance_loss": (F.triplet_margin_with_distance_loss, [A, A, A], 30),
    "embedding_bag": (
        lambda table, weights: F.embedding_bag(BAG, table, mode="sum", per_sample_weights=weights),
        [A, BAG.shape],
        30,
    ),
    "scaled_dot_product_attention": (F.scaled_dot_product_attention, [A, ROWS, ROWS], 210),
    "multi_head_attention_forward": (multi_head, [(3, 4), (12, 4), SQUARE], 192 + 72),
    **{
        f"{kind}{suffix}": form(getattr(torch, f"{kind}{suffix}"), *sizes)
        for kind, sizes in {"lstm": (4, 2), "gru": (3,), "rnn_tanh": (1,), "rnn_relu": (1,)}.items()
        for suffix, form in (("", recurrent), ("_cell", cell))
    },
}
# Each reaches an operator that is neither free nor counted, or needs operands that are not dense.
LOWER_BOUNDS = re.compile(
    r"^(cudnn|miopen|mkldnn|fbgemm|quantized)_|^(h?s|ds|hs|sad|ssp|hsp|sp)?(p|add)?mm$|matrix_exp"
    r"|affine_grid|^(grouped|scaled|scaled_grouped)_mm$"
)


def operators():
    for name in torch._C._dispatch_get_all_op_names():
        namespace, _, rest = name.partition("::")
        packet, _, overload = rest.partition(".")
        if namespace in ("aten", "quantized"):
            yield getattr(getattr(getattr(torch.ops, namespace), packet), overload or "default")


@pytest.mark.parametrize("name", COUNTED | ONLY_REAL)
def test_a_function_that_contracts_is_counted(name):
    function, shapes, expected = (COUNTED | ONLY_REAL)[name]
    assert macs(function, *shapes) == expected


@pytest.mark.parametrize("count", [real_count, fast_count])
@pytest.mark.parametrize("name", COUNTED)
def test_a_complex_mac_is_four_real_ones(name, count):
    function, shapes, expected = COUNTED[name]
    counted = count(Calls(function), *(torch.randn(s, dtype=torch.complex64) for s in shapes))
    assert (counted.macs, counted.unknown_operators) == (4 * expected, set())


def test_a_product_under_vmap_counts_for_the_whole_batch():
    assert macs(torch.vmap(torch.mv, (0, None)), (2, *A), VECTOR) == 30


def test_every_public_function_that_contracts_is_settled():
    public = (name for home in (torch, torch.Tensor, linalg, F) for name in dir(home))
    names = {name.removesuffix("_") for name in public if name[0] != "_" and name.islower()}
    unsettled = {name for name in names if CONTRACTS.search(name)} - {*COUNTED, *ONLY_REAL}
    assert {name for name in unsettled if not LOWER_BOUNDS.search(name)} == set()


@pytest.mark.parametrize(
    "work",
    [
        linalg.matrix_exp,
        linalg.inv,
        linalg.svdvals,
        lambda a: linalg.solve(a, a),
        lambda a: F.affine_grid(a[None, :2, :3], [1, 1, 4, 4]),
        lambda a: torch.smm(a.to_sparse(), a),
        lambda a: torch.hspmm(a.to_sparse(), a),
        lambda a: torch.mkldnn_convolution(a[None, None], a[None, None], None, *[[1, 1]] * 3, 1),
        lambda a: torch.fbgemm_linear_fp16_weight(a, torch.fbgemm_pack_gemm_matrix_fp16(a), a[0]),
    ],
)
def test_other_algebra_is_named(work):
    assert real_count(Calls(work), torch.eye(4)).unknown_operators


def test_no_free_operator_contracts():
    free = {describe(each).name for each in operators() if describe(each).free}
    suspects = {name for name in free if CONTRACTS.search(name.partition("::")[2])}
    assert suspects == set()


def test_no_free_reduction_takes_two_tensors():
    reductions = [each for each in operators() if Tag.reduction in each.tags]
    assert len(reductions) > 50
    for each in reductions:
        inputs = [a for a in each._schema.arguments if "Tensor" in str(a.type) and not a.is_out]
        assert len(inputs) == 1, each


def test_every_operator_that_is_listed_as_free_exists():
    listed = {name for name in FREE if name.startswith(("aten::", "quantized::"))}
    assert listed <= {describe(each).name for each in operators()}
