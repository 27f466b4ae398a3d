import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from eventlens.features.java.rst.pcfg import BINARY_RULE, UNARY_RULE, Chart

STATES = 5
STATE = st.integers(0, STATES - 1)
SCORE = st.floats(-9, 0, width=32)


def compute_reference_cky(words, binary, unary):
    best = np.full((len(words), len(words) + 1, STATES), -np.inf, dtype=np.float32)
    for width in range(1, len(words) + 1):
        for start in range(len(words) - width + 1):
            end = start + width
            cell = best[start, end]
            if width == 1:
                cell[words[start][0]] = words[start][1]
            for parent, left, right, weight in binary:
                inside = slice(start + 1, end)
                totals = weight + best[start, inside, left] + best[inside, end, right]
                cell[parent] = totals.max(initial=cell[parent])
            for parent, child, weight in np.sort(unary, order="child"):
                cell[parent] = max(cell[parent], cell[child] + weight)
    return best


@settings(max_examples=25)
@given(
    st.lists(st.tuples(STATE, STATE, STATE, SCORE), min_size=4, max_size=12),
    st.lists(st.tuples(STATE, STATE, SCORE), max_size=4),
    st.lists(st.sampled_from([1, 2, 7, 16, 17, 35]), min_size=2, max_size=2),
    st.integers(0, 99),
)
def test_scores_match_reference_cky_when_the_chart_is_reused(binary, unary, lengths, seed):
    binary, unary = np.array(binary, BINARY_RULE), np.array(unary, UNARY_RULE)
    rng = np.random.default_rng(seed)
    chart = Chart(STATES, binary, unary, max(lengths))
    for length in lengths:
        words = [(rng.permutation(STATES)[:2], -rng.random(2, "f4")) for _ in range(length)]
        chart.fill(words)
        starts, ends = np.triu_indices(length + 1, 1)
        actual = chart.get_scores(np.arange(STATES), starts[:, None], ends[:, None])
        assert np.array_equal(actual, compute_reference_cky(words, binary, unary)[starts, ends])
