import pytest

from eventlens.evaluation.coreference import score_clusters, score_conll


def compute_f1(recall, precision):
    return 2 * recall * precision / (recall + precision)


# Cases, D-1, E-1, K-1 and L-1 of the CoNLL reference scorer
# (github.com/conll/reference-coreference-scorers), with the F1 values published there for MUC,
# B-cubed and CEAF-e. A letter is a mention, and None marks a value that is not published.
@pytest.mark.parametrize(
    ("gold", "predicted", "expected"),
    [
        ("a bc def", "a bc def", (1, 1, 1)),
        ("a bc def", "a de", (0.5, 14 / 25, 0.72)),
        ("a bc def", "a bcx defy z", (0.75, 110 / 163, 0.75918)),
        ("a bc def", "a bcx dy z", (1 / 3, compute_f1(5 / 9, 17 / 42), 0.62857)),
        ("a bc def", "a bcxB dy z", (2 / 7, compute_f1(5 / 9, 5 / 16), 0.59048)),
        ("a bc def", "a bcx dy Bz", (2 / 7, compute_f1(5 / 9, 17 / 48), 0.62857)),
        ("a bc def", "a b c d e f", (0, 2 / 3, None)),
        ("a bc def", "abcdef", (0.75, 14 / 25, None)),
        ("a bc def", "a x y c d e z", (0, compute_f1(13 / 36, 4 / 7), None)),
        ("a bc def", "axycdez", (2 / 9, compute_f1(17 / 36, 6 / 49), None)),
        ("12345 67 89ABC", "12345 6789ABC", (0.94737, 0.86486, None)),
        ("12345 67 89ABC", "1234589ABC 67", (0.94737, 0.73684, None)),
        ("BCDEGHJ", "ABC DEF GHI", (0.5, None, None)),
        ("ABC DEFG", "AB CD FGH", (compute_f1(2 / 5, 2 / 4), None, None)),
    ],
)
def test_scores_match_reference_scorer(gold, predicted, expected):
    scores = score_clusters(gold.split(), predicted.split())
    for name, value in zip(("muc", "b_cubed", "ceaf_e"), expected, strict=True):
        if value is not None:
            assert scores[name] == pytest.approx(100 * value, abs=0.01)


def test_cluster_ids_are_local_to_a_document():
    actual = score_conll([[0, 0], [0, 0, 2]], [[0, 1], [0, 0, 0]])
    assert actual == score_clusters(["ab", "cd", "e"], ["a", "b", "cde"])


def test_empty_sides_score_zero():
    assert score_clusters([], [])["f1"] == score_clusters(["ab"], [])["f1"] == 0
