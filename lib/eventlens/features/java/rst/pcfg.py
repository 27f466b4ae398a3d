"""Viterbi parsing with Stanford's English PCFG, with the same results as the Stanford parser.

Filling the CKY chart cell by cell dominates discourse parsing time. This chart applies each rule to
16 adjacent spans at once, with LLVM vector instructions. The intrinsics do not check bounds.
"""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import numba
import numpy as np
from jpype import JClass
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model
from numpy.typing import NDArray

LANES = 16
_FLOATS = ir.VectorType(ir.FloatType(), LANES)


class _Vector(types.Type):
    """The Numba type of `_FLOATS`."""


_VECTOR = _Vector("vector")
_ARRAY = types.float32[:, ::1]  # indexed as if it were flat
register_model(_Vector)(lambda manager, type_: models.PrimitiveModel(manager, type_, _FLOATS))
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


@_intrinsic
def load_vector(_: Any, array: Any, index: Any) -> Any:
    """Return the `LANES` floats of `array` that start at the flat `index`."""

    def generate_code(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_get_vector_address(context, builder, *values), align=4)

    return _VECTOR(_ARRAY, types.intp), generate_code


@_intrinsic
def store_vector(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write `vector` to `array` at the flat `index`."""

    def generate_code(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _get_vector_address(context, builder, *values[:2]), align=4)

    return types.void(_ARRAY, types.intp, _VECTOR), generate_code


@_intrinsic
def broadcast(_: Any, value: Any) -> Any:
    """Return a vector with `value` in every lane."""

    def generate_code(_: Any, builder: Any, __: Any, values: Any) -> Any:
        vector = _FLOATS(ir.Undefined)
        for lane in range(LANES):
            vector = builder.insert_element(vector, values[0], ir.IntType(32)(lane))
        return vector

    return _VECTOR(types.float32), generate_code


@_intrinsic
def add_vectors(_: Any, a: Any, b: Any) -> Any:
    """Return the elementwise sum of `a` and `b`."""
    return _VECTOR(_VECTOR, _VECTOR), lambda _, builder, __, values: builder.fadd(*values)


@_intrinsic
def max_vectors(_: Any, a: Any, b: Any) -> Any:
    """Return the elementwise maximum of `a` and `b`."""

    def generate_code(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values), *values)

    return _VECTOR(_VECTOR, _VECTOR), generate_code


@_intrinsic
def any_finite(_: Any, vector: Any, count: Any) -> Any:
    """Return whether any of the first `count` lanes of `vector` is above minus infinity."""

    def generate_code(_: Any, builder: Any, __: Any, values: Any) -> Any:
        finite = builder.fcmp_ordered(">", values[0], _FLOATS([float("-inf")] * LANES))
        bits = builder.zext(builder.bitcast(finite, ir.IntType(LANES)), values[1].type)
        first = builder.cttz(bits, ir.IntType(1)(0))  # 64 if there is none
        return builder.icmp_signed("<", first, values[1])

    return types.boolean(_VECTOR, types.int64), generate_code


def _get_vector_address(context: Any, builder: Any, array: Any, index: Any) -> Any:
    data = context.make_array(_ARRAY)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), _FLOATS.as_pointer())


# Unsigned, which spares Numba a check for negative indices.
BINARY_RULE = np.dtype([("parent", "u4"), ("left", "u4"), ("right", "u4"), ("score", "f4")])
UNARY_RULE = np.dtype([("parent", "u4"), ("child", "u4"), ("score", "f4")])

type Scores = NDArray[np.float32]
type Rules = NDArray[np.void]
type Tags = tuple[NDArray[np.int32], Scores]  # the states that a word may have, and their scores
type Integers = NDArray[np.int64]
_jit: Callable[[Callable[..., Any]], Callable[..., Any]] = numba.njit(cache=True, nogil=True)


class Chart:
    """A CKY chart: the best log probability of each state over each span of a sentence.

    Args:
        states: The number of grammar states.
        binary: The binary rules, as `BINARY_RULE` records.
        unary: The transitively closed unary rules, as `UNARY_RULE` records.
        max_words: The maximum sentence length.
    """

    def __init__(self, states: int, binary: Rules, unary: Rules, max_words: int) -> None:
        self._states = states
        self._binary = binary
        self._unary = np.sort(unary, order="child")
        # Allocated once, because page faults cost as much as the parse. Unused pages stay unmapped.
        self._memory = np.zeros(states * _get_row_size(max_words), dtype=np.float32)

    def fill(self, words: list[Tags]) -> None:
        """Compute the chart of a sentence from the tag scores of its `words`."""
        # Each state's row holds its spans in order of width, then of start.
        self._width_offsets = np.cumsum([0, 0, *range(len(words), 0, -1)])  # by width
        size = self._states * _get_row_size(len(words))
        self._rows = self._memory[:size].reshape(self._states, -1)
        self._rows[:, : len(words)] = -np.inf
        for position, (tags, scores) in enumerate(words):
            self._rows[tags, position] = scores
        _fill_chart(self._rows, self._width_offsets, self._binary, self._unary)

    def get_scores(self, states: Any, starts: Any, ends: Any) -> Scores:
        """Return the scores of `states` over `starts` to `ends`; arrays are broadcast."""
        scores: Scores = self._rows[states, self._width_offsets[ends - starts] + starts]
        return scores


def _get_row_size(words: int) -> int:
    return words * (words + 1) // 2 + LANES


@_jit
def _fill_chart(rows: Scores, width_offsets: Integers, binary: Rules, unary: Rules) -> None:
    states, size = rows.shape
    words = len(width_offsets) - 2
    min_widths = np.full(states, words + 1)  # of each state's spans with a finite score so far
    max_widths = np.full(states, 0)
    candidates = np.empty((len(binary), 3), np.uint32)
    block = np.empty((states, LANES), np.float32)  # the current spans, contiguous for locality
    for width in range(1, words + 1):
        count = _find_candidate_rules(candidates, binary, min_widths, max_widths, width)
        spans = words - width + 1
        for start in range(0, spans, LANES):
            for state in range(states):
                tags = load_vector(rows, state * size + start) if width == 1 else broadcast(-np.inf)
                store_vector(block, state * LANES, tags)
            _apply_binary(block, rows, width_offsets, binary, candidates[:count], width, start)
            _apply_unary(block, unary)
            for state in range(states):
                # Lanes past the last span spill into the next width, which is written later.
                best = load_vector(block, state * LANES)
                store_vector(rows, state * size + width_offsets[width] + start, best)
                if any_finite(best, min(spans - start, LANES)):
                    min_widths[state] = min(min_widths[state], width)
                    max_widths[state] = width


@_jit
def _find_candidate_rules(
    candidates: Integers, binary: Rules, min_widths: Integers, max_widths: Integers, width: int
) -> int:
    """Record the rules applicable at `width`, with their range of splits; return the count."""
    count = 0
    for index in range(len(binary)):
        rule = binary[index]
        low = max(min_widths[rule.left], width - max_widths[rule.right])
        high = min(max_widths[rule.left], width - min_widths[rule.right])
        candidates[count, 0], candidates[count, 1], candidates[count, 2] = index, low, high
        count += low <= high  # a branch here would be mispredicted half of the time
    return count


@_jit
def _apply_binary(
    block: Scores,
    rows: Scores,
    width_offsets: Integers,
    binary: Rules,
    candidates: Integers,
    width: int,
    start: int,
) -> None:
    size = rows.shape[1]
    for position in range(len(candidates)):
        rule = binary[candidates[position, 0]]
        left, right = rule.left * size + start, rule.right * size + start
        best = load_vector(block, rule.parent * LANES)
        for split in range(candidates[position, 1], candidates[position, 2] + 1):
            left_scores = load_vector(rows, left + width_offsets[split])
            right_scores = load_vector(rows, right + width_offsets[width - split] + split)
            scores = add_vectors(add_vectors(broadcast(rule.score), left_scores), right_scores)
            best = max_vectors(scores, best)
        store_vector(block, rule.parent * LANES, best)


@_jit
def _apply_unary(block: Scores, unary: Rules) -> None:
    for rule in unary:
        score = add_vectors(broadcast(rule.score), load_vector(block, rule.child * LANES))
        parent = rule.parent * LANES
        store_vector(block, parent, max_vectors(score, load_vector(block, parent)))


_MODEL = "edu/stanford/nlp/models/lexparser/englishPCFG.ser.gz"
_BOUNDARY = ".$."  # the word that ends every sentence in the grammar
_UNKNOWN_WORD_ID = 2**31 - 1  # shared by all unknown words, so that the word index never grows
_TOLERANCE = 1e-5  # Stanford takes the first derivation within this of the best score


class Pcfg:
    """Stanford's English PCFG, for sentences of at most `max_tokens` tokens."""

    def __init__(self, max_tokens: int) -> None:
        lexparser = "edu.stanford.nlp.parser.lexparser"
        self._stanford = JClass(f"{lexparser}.LexicalizedParser").loadModel(_MODEL, [])
        self._options = self._stanford.getOp()
        self._debinarizer = JClass(f"{lexparser}.Debinarizer")(False)
        self._trees = JClass("edu.stanford.nlp.trees.LabeledScoredTreeFactory")()
        self._list = JClass("java.util.List").of
        self._states = list(self._stanford.stateIndex)
        state_ids = {name: state for state, name in enumerate(self._states)}
        self._root = state_ids["ROOT"]
        self._tag_states = [state_ids[tag] for tag in self._stanford.tagIndex]
        self._is_tag = set(self._tag_states)

        binary = _convert_rules(self._stanford.bg.rules(), BINARY_RULE)
        self._binary = binary[np.argsort(binary["parent"], kind="stable")]
        self._bounds = np.searchsorted(self._binary["parent"], range(len(self._states) + 1))
        closed = [str(rule) for rule in self._stanford.ug.closedRuleIterator()]
        unary = _convert_rules(closed, UNARY_RULE)
        self._chart = Chart(len(self._states), self._binary, unary, max_tokens + 1)
        self._tags = lru_cache(2**14)(self._look_up_tags)
        self._unknown_word_tags: dict[str, Tags] = {}
        self._unary = cache(
            lambda state: _convert_rules(self._stanford.ug.rulesByParent(state), UNARY_RULE)
        )

    def parse(self, tokens: list[Any]) -> Any:
        """Return the most probable Java tree over the Java `tokens`."""
        words = [self._options.wordFunction.apply(token.word()) for token in tokens]
        words.append(_BOUNDARY)
        self._chart.fill([self._tags(word, position == 0) for position, word in enumerate(words)])
        if self._chart.get_scores(self._root, 0, len(words)) == -np.inf:
            # No parse exists. The Stanford parser then retries with every tag for every word.
            return self._stanford.parse(self._list(tokens))
        tree = self._build_tree(self._root, 0, len(words), [*tokens, _BOUNDARY])
        tree = self._debinarizer.transformTree(tree)
        return self._options.tlpParams.subcategoryStripper().transformTree(tree)

    def _look_up_tags(self, word: str, is_first: bool) -> Tags:
        position = 0 if is_first else 1
        if (word_id := self._stanford.wordIndex.indexOf(word)) >= 0:
            return self._score_tags(word, word_id, position)
        # The tags of an unseen word follow from its signature: its case, digits and suffix.
        signature = self._stanford.lex.getUnknownWordModel().getSignature(word, position)
        if signature not in self._unknown_word_tags:
            self._unknown_word_tags[signature] = self._score_tags(word, _UNKNOWN_WORD_ID, position)
        return self._unknown_word_tags[signature]

    def _score_tags(self, word: str, word_id: int, position: int) -> Tags:
        lexicon = self._stanford.lex
        taggings = list(lexicon.ruleIteratorByWord(word_id, position, None))
        states = [self._tag_states[tagging.tag()] for tagging in taggings]
        scores = [lexicon.score(tagging, position, word, None) for tagging in taggings]
        return np.array(states, dtype=np.int32), np.array(scores, dtype=np.float32)

    def _build_tree(self, state: int, start: int, end: int, tokens: list[Any]) -> Any:
        name = self._states[state]
        if state in self._is_tag:
            node = self._trees.newTreeNode(name, self._list(self._trees.newLeaf(tokens[start])))
            node.label().setTag(name)
            return node
        children = [
            self._build_tree(*child, tokens) for child in self._find_children(state, start, end)
        ]
        return self._trees.newTreeNode(name, self._list(*children))

    def _find_children(self, state: int, start: int, end: int) -> list[tuple[int, int, int]]:
        """Return each child's state, start and end, with ties broken as Stanford does."""
        chart = self._chart
        best = chart.get_scores(state, start, end)
        rules = self._binary[self._bounds[state] : self._bounds[state + 1]]
        splits = np.arange(start + 1, end)[:, None]
        left = chart.get_scores(rules["left"], start, splits)  # splits x rules
        right = chart.get_scores(rules["right"], splits, end)
        for split, rule in np.argwhere(_is_close(rules["score"] + left + right, best)).tolist():
            middle = start + 1 + split
            return [(rules["left"][rule], start, middle), (rules["right"][rule], middle, end)]
        rules = self._unary(state)
        scores = rules["score"] + chart.get_scores(rules["child"], start, end)
        return [
            (rules["child"][_is_close(scores, best) & (rules["child"] != state)][0], start, end)
        ]


def _is_close(scores: Scores, best: Scores) -> NDArray[np.bool_]:
    exact = scores.astype(np.float64)
    close: NDArray[np.bool_] = abs(exact - best) < _TOLERANCE * (abs(exact) + abs(best) + 1e-10)
    return close


def _convert_rules(rules: Any, dtype: np.dtype[np.void]) -> Rules:
    """Convert Java rules by parsing their string form, which avoids a JNI call per field."""
    numbers = re.findall(r"-?\d[\d.E-]*", str(rules))
    fields = np.array(numbers, dtype=np.float32).reshape(-1, len(dtype.descr))
    return np.asarray(np.rec.fromarrays(fields.T, dtype=dtype), dtype=dtype)
