"""Arguments for each host op, by TensorFlow's names. TensorFlow itself supplies the answers."""

from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from tests.support.op_cases import f32, i32, i64, strings


@dataclass
class Case:
    op: str
    arguments: dict
    refused: bool = False


def cases(ops, *argument_sets, refused=False, **shared):
    return [Case(op, shared | each, refused) for op in ops.split() for each in argument_sets or [{}]]


def example(**features):
    def feature(values):
        if values and isinstance(values[0], bytes):
            return {"bytes_list": {"value": values}}
        return {"float_list" if values and isinstance(values[0], float) else "int64_list": {"value": values}}

    entries = {name: feature(values) for name, values in features.items()}
    return tf.train.Example(features={"feature": entries}).SerializeToString()


FLOATS = f32([[-2.5, -0.5, 0.0, 0.5], [1.0, 1.5, 2.5, 7.0]])
ODD_FLOATS = f32([np.nan, np.inf, -np.inf, -0.0, 1e-30, 3e38])
INTS = i64([[-7, 7, 0, 2**62 + 1], [6, -6, 1, -(2**62) - 1]])
CUBE = np.arange(24, dtype=np.int32).reshape(2, 3, 4)
BOOLS = np.array([[True, False, True], [True, True, True]])
NOTHING = np.zeros((0, 3), np.float32)
WORDS = strings([[b"a", b"", b"nul\0"], ["北京".encode(), b"\xff\xfe", b"x" * 100]])
NO_WORDS = strings([]).reshape(0, 2)
ALL_LENGTHS = strings([bytes(range(size)) for size in range(140)])
LISTS = strings([b"a|b", b"", b"|a||b;c|", b"|", b" one  two\tthree ", "北|京".encode()])
NUMBERS = [{"x": FLOATS}, {"x": ODD_FLOATS}, {"x": NOTHING}, {"x": f32(2.5)}]
PAIRS = [{"x": FLOATS, "y": f32([0.1, -2, 0, 0.5])}, {"x": f32(1), "y": f32(0.1)}]
INT_PAIRS = [{"x": INTS, "y": i64([2, -3, 3, 1000])}, {"x": i32(-7), "y": i32(2)}]
STRING_PAIRS = [
    {"x": WORDS, "y": y} for y in (strings(b""), strings(b"b"), strings([b"a", b"\xff\xff", b"nul\0"]))
]
STRING_PAIRS.append({"x": strings(b"a"), "y": strings(b"a")})
TENSORS = [CUBE, WORDS, NOTHING, NO_WORDS]

ELEMENTWISE = [
    *cases("Abs Ceil Exp Expm1 Floor IsFinite IsInf IsNan Log Log1p Neg Reciprocal Rint Round", *NUMBERS),
    *cases("Rsqrt Sigmoid Sign Sqrt Square Tanh", *NUMBERS),
    *cases("Cos Sin", x=FLOATS),
    *cases("Abs Neg Round Sign Square", x=INTS),
    *cases("Relu", {"features": FLOATS}, {"features": INTS}),
    *cases("Add AddV2 Sub Mul Maximum Minimum SquaredDifference", *PAIRS, *INT_PAIRS),
    *cases(
        "Equal NotEqual Greater GreaterEqual Less LessEqual Div FloorDiv FloorMod Mod", *PAIRS, *INT_PAIRS
    ),
    *cases("TruncateMod BitwiseAnd BitwiseOr BitwiseXor", *INT_PAIRS),
    *cases("RealDiv DivNoNan Pow", *PAIRS),
    *cases("Pow", x=i32([2, -3]), y=i32(3)),
    *cases("Div FloorDiv FloorMod Mod", x=i32([1, 2]), y=i32([1, 0]), refused=True),
    *cases("Add Equal NotEqual", *STRING_PAIRS),
    *cases("LogicalAnd LogicalOr", x=BOOLS, y=~BOOLS[0]),
    *cases("LogicalNot", x=BOOLS),
    *cases("AddN", inputs=[FLOATS, FLOATS * 2, FLOATS + 1]),
    *cases("ClipByValue", t=FLOATS, clip_value_min=f32(0), clip_value_max=f32(2)),
    *cases("Cast", {"DstT": tf.int32}, {"DstT": tf.bool}, {"DstT": tf.float64}, x=FLOATS),
    *cases("Cast", {"x": INTS}, {"x": BOOLS}, DstT=tf.int32),
    *cases("Select", condition=np.array([True, False]), x=CUBE[:, :2, 0], y=CUBE[:, :2, 1]),
    *cases("Select", condition=BOOLS, x=WORDS, y=strings([[b"other"] * 3] * 2)),
    *cases("SelectV2", condition=np.array([True, False]), t=CUBE[:, :2, 0], e=i32(-1)),
    *cases("SelectV2", condition=BOOLS, t=WORDS, e=strings(b"none")),
    *cases(
        "Bucketize", {"input": FLOATS}, {"input": ODD_FLOATS}, {"input": INTS}, boundaries=[-0.5, 1, 1, 7]
    ),
    *cases("Bucketize", {"input": f32([0.1])}, {"input": np.array([0.1])}, boundaries=[0.1]),
    *cases("Bucketize", input=i64([2**24 + 3]), boundaries=[2**24 + 4]),
]

AXES = [{"axis": i32(axis)} for axis in (1, [-1], [], [0, 2])] + [{"axis": i32([1]), "keep_dims": True}]
SEGMENTS = [
    {"data": CUBE[0] - 6, "segment_ids": i32([1, 1, 3])},
    {"data": FLOATS.ravel(), "segment_ids": i64([0, 0, 0, 2, 2, 3, 5, 5])},
    {"data": NOTHING, "segment_ids": i32([])},
]
COUNTED = [{"weights": f32([])}, {"weights": f32([1, 2, 3, 4, 5, 6])}]
BINARY = {"weights": f32([]), "binary_output": True}
REDUCTIONS = [
    *cases("Sum Prod Max Min Mean", *AXES, input=CUBE % 5 - 3),
    *cases("Sum Prod Max Min Mean", {"input": FLOATS}, {"input": NOTHING}, axis=i32(0)),
    *cases("Max Min", input=i64([]), axis=i32(0)),
    *cases("All Any", {"input": BOOLS}, {"input": BOOLS[:, :0]}, axis=i32(1)),
    *cases("SegmentSum SegmentProd SegmentMax SegmentMin SegmentMean", *SEGMENTS),
    *cases("SegmentSum", data=f32([1, 2]), segment_ids=i32([1, 0]), refused=True),
    *cases(
        "UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMax UnsortedSegmentMin",
        {"data": FLOATS, "segment_ids": i32([[3, 0, -1, 3], [0, 0, 1, 3]])},
        {"data": CUBE, "segment_ids": i64([2, 2])},
        num_segments=i32(5),
    ),
    *cases("UnsortedSegmentSum", data=f32([1]), segment_ids=i32([2]), num_segments=i32(2), refused=True),
    *cases("ArgMax ArgMin", {}, {"output_type": tf.int32}, input=CUBE % 3, dimension=i32(-1)),
    *cases("Cumsum", {}, {"exclusive": True}, {"exclusive": True, "reverse": True}, x=CUBE, axis=i32(1)),
    *cases("Bincount", *COUNTED, arr=i32([0, 3, 3, 1, 9, 0]), size=i32(5)),
    *cases("DenseBincount", COUNTED[0], BINARY, input=CUBE[0] % 3 * 2, size=i32(4)),
    *cases("DenseBincount", input=i32([[1, -1]]), size=i32(4), weights=f32([]), refused=True),
    *cases(
        "RaggedBincount", *COUNTED, BINARY, splits=i64([0, 4, 4, 6]), values=i64([0, 3, 3, 1, 9, 0]), size=5
    ),
    *cases(
        "SparseBincount",
        {"indices": i64([[0, 0], [0, 1], [2, 0]]), "dense_shape": i64([4, 2])},
        {"indices": i64([[0], [1], [5]]), "dense_shape": i64([6])},
        values=i64([1, 1, 2]),
        size=i64(3),
        weights=f32([]),
    ),
]

INPUTS = [{"input": tensor} for tensor in TENSORS]
SHAPES = [
    *cases("Identity StopGradient Shape Size Rank", *INPUTS),
    *cases("Snapshot", input=CUBE),
    *cases("Shape Size", input=CUBE, out_type=tf.int64),
    *cases("IdentityN ShapeN", input=[CUBE, CUBE[0]]),
    *cases("EnsureShape PlaceholderWithDefault", input=WORDS, shape=[None, 3]),
    *cases("Fill", {"value": f32(1.5)}, {"value": strings(b"word")}, dims=i32([2, 3])),
    *cases("ZerosLike", {"x": CUBE}, {"x": WORDS}),
    *cases("OnesLike", {"x": CUBE}, {"x": BOOLS}),
    *cases("Range", start=i64(5), limit=i64(-2), delta=i64(-3)),
    *cases("Range", start=f32(0.5), limit=f32(1.55), delta=f32(0.1)),
    *cases("Range", start=i32(0), limit=i32(0), delta=i32(1)),
    *cases("Reshape", *({"tensor": tensor} for tensor in TENSORS), shape=i32([-1, 2, 1])),
    *cases("Reshape", {"shape": i32([0, -1])}, {"shape": i64([-1, 0])}, tensor=np.zeros((2, 0, 3), np.int32)),
    *cases("Reshape", tensor=strings([b"one"]), shape=i32([])),
    *cases("Reshape", tensor=CUBE, shape=i32([-1, 5]), refused=True),
    *cases("ExpandDims", *INPUTS, axis=i32(-1)),
    *cases("Squeeze", {}, {"axis": [-1]}, input=WORDS[:1, :1]),
    *cases("Squeeze", input=CUBE, axis=[0], refused=True),
    *cases("Transpose", x=WORDS, perm=i32([1, 0])),
    *cases("ReverseV2", {"tensor": CUBE}, {"tensor": WORDS}, axis=i32([0, -1])),
    *cases("BroadcastTo", {"input": CUBE[0, :1, :3]}, {"input": strings(b"word")}, shape=i32([2, 3])),
    *cases("BroadcastArgs", s0=i32([2, 1]), s1=i32([4, 1, 3])),
    *cases("Tile", {"input": WORDS}, {"input": NOTHING}, multiples=i32([2, 3])),
    *cases("Pad", {"input": FLOATS}, {"input": WORDS}, paddings=i32([[1, 0], [0, 2]])),
    *cases("PadV2", input=WORDS, paddings=i32([[0, 1], [2, 0]]), constant_values=strings(b"pad")),
    *cases("Pad", input=f32([1, 2]), paddings=i32([[0, -1]]), refused=True),
    *cases("ConcatV2", {"values": [CUBE, CUBE]}, {"values": [WORDS, LISTS.reshape(2, 3)]}, axis=i32(-1)),
    *cases("Concat", values=[INTS, INTS], concat_dim=i32(0)),
    *cases("Pack", {"values": [i32(1), i32(2)]}, {"values": [WORDS, WORDS[::-1]], "axis": -1}),
    *cases("Unpack", {"value": i32([4, 5, 6])}, {"value": WORDS[0]}, {"value": WORDS, "axis": 1}, num=3),
    *cases("Unpack", value=i32([4, 5]), num=3, refused=True),
    *cases("Split", value=WORDS, axis=i32(1), num_split=3),
    *cases("SplitV", value=CUBE, size_splits=i32([1, -1, 0]), axis=i32(2), num_split=3),
    *cases("Slice", {"input": CUBE[0]}, {"input": WORDS}, begin=i32([1, 1]), size=i32([-1, 2])),
    *cases("Slice", input=i32([1, 2]), begin=i32([1]), size=i32([2]), refused=True),
    *cases(
        "StridedSlice",
        {},
        {"begin_mask": 2, "end_mask": 3},
        {"ellipsis_mask": 1},
        {"new_axis_mask": 1},
        {"input": WORDS, "shrink_axis_mask": 3, "strides": i32([1, 1])},
        input=CUBE,
        begin=i32([1, -1]),
        end=i32([9, 0]),
        strides=i32([1, -2]),
    ),
]

ORDERED = [{"sorted_inputs": f32([[0, 1, 1, 3]] * rows), "values": FLOATS[:rows]} for rows in (1, 2)]
INDEXING = [
    *cases("Gather", params=CUBE, indices=i64([1, 0])),
    *cases(
        "GatherV2",
        {"indices": i32(1)},
        {"indices": i64([[2], [0]])},
        {"indices": i64([])},
        params=WORDS,
        axis=-1,
    ),
    *cases("GatherV2", params=i32([4, 5]), indices=i32(1), axis=0),
    *cases("GatherV2", {"axis": 1}, {"axis": 2}, params=CUBE, indices=i32([[2, 0], [1, 1]]), batch_dims=1),
    *cases("GatherV2", {"indices": i32([-1])}, {"indices": i32([2])}, params=CUBE, axis=0, refused=True),
    *cases("GatherNd", {"params": CUBE}, {"params": WORDS}, indices=i64([[1, 2], [0, 0]])),
    *cases("GatherNd", {"indices": i64([1, 2])}, {"indices": np.zeros((0, 2), np.int64)}, params=WORDS),
    *cases("GatherNd", params=CUBE, indices=i64([[0, 3]]), refused=True),
    *cases("ScatterNd", indices=i32([[2], [2]]), updates=FLOATS, shape=i32([3, 4])),
    *cases("TensorScatterUpdate", tensor=WORDS, indices=i32([[1]]), updates=LISTS[np.newaxis, :3]),
    *cases("Where", *({"condition": x} for x in (BOOLS, BOOLS[:, 1:2], BOOLS[0], CUBE % 3, NOTHING))),
    *cases("OneHot", {}, {"axis": 0}, indices=i64([[1, -1], [3, 0]]), depth=3, on_value=2.0, off_value=0.5),
    *cases(
        "DynamicPartition", {"data": CUBE}, {"data": WORDS}, partitions=CUBE[:, :, 0] % 3, num_partitions=4
    ),
    *cases("DynamicStitch", indices=[i32([0, 2]), i32([1, 2])], data=[FLOATS, -FLOATS]),
    *cases("ParallelDynamicStitch", indices=[i32([2, 0, 1]), i32([])], data=[WORDS[0], LISTS[:0]]),
    *cases("LowerBound UpperBound", *ORDERED),
    *cases("TopKV2", input=CUBE % 3, k=3),
    *cases(
        "Unique", *({"x": x} for x in (CUBE.ravel() ** 2 % 7, i64([]), f32([0.0, 2, -0.0]), LISTS[[2, 1, 2]]))
    ),
    *cases("Unique", x=np.random.default_rng(0).integers(-300, 300, 999) << 40, out_idx=tf.int64),
]

PLACES, SHAPE = i64([[0, 0], [0, 2], [3, 1]]), i64([5, 3])
NO_PLACES = np.zeros((0, 2), np.int64)
SPLITS = [i64([0, 2, 2, 3]), i64([0, 1, 4, 6])]
SPARSE = [
    *cases(
        "SparseReshape",
        *({"new_shape": i64(shape)} for shape in ([5, 3], [5, -1], [-1], [3, 1, 5], [-1, 1])),
        input_indices=PLACES,
        input_shape=SHAPE,
    ),
    *cases("SparseReshape", input_indices=NO_PLACES, input_shape=i64([4, 0]), new_shape=i64([4, -1])),
    *cases("SparseReshape", input_indices=PLACES, input_shape=SHAPE, new_shape=i64([2, -1]), refused=True),
    *cases(
        "SparseFillEmptyRows",
        {},
        {"indices": PLACES[::-1]},
        {"indices": i64([[0, 0], [0, 1], [1, 0]]), "dense_shape": i64([2, 2])},
        {"indices": i64([[1, 0], [0, 1], [0, 0]]), "dense_shape": i64([2, 2])},
        {"indices": NO_PLACES, "values": i64([])},
        {"values": WORDS[0], "default_value": strings(b"none")},
        indices=PLACES,
        values=i64([7, 8, 9]),
        dense_shape=SHAPE,
        default_value=i64(-1),
    ),
    *cases(
        "SparseToDense",
        {"sparse_values": WORDS[1], "default_value": strings(b"none")},
        {"sparse_values": f32(1), "default_value": f32(0)},
        {
            "sparse_indices": i32([1, 3]),
            "output_shape": i32([4]),
            "sparse_values": [5, 6],
            "default_value": 0,
        },
        sparse_indices=PLACES,
        output_shape=SHAPE,
    ),
    *cases(
        "SparseToDense",
        sparse_indices=PLACES,
        output_shape=i64([5, 2]),
        sparse_values=1,
        default_value=0,
        refused=True,
    ),
    *cases("SparseReorder", input_indices=PLACES[[2, 1, 0]], input_values=WORDS[0], input_shape=SHAPE),
    *cases(
        "SparseSlice",
        {"start": i64([0, 1]), "size": i64([4, 9])},
        {"start": i64([0, 0]), "size": i64([5, 2])},
        {"start": i64([7, 0]), "size": i64([1, 1])},
        indices=PLACES,
        values=WORDS[0],
        shape=SHAPE,
    ),
    *cases(
        "SparseConcat",
        {"concat_dim": 0},
        {"concat_dim": -1},
        indices=[PLACES, PLACES[1:]],
        values=[WORDS[0], LISTS[:2]],
        shapes=[SHAPE, SHAPE],
    ),
    *cases("RaggedRange", starts=i32([0, 5, 2]), limits=i32([3, 5, 9]), deltas=i32(2)),
    *cases("RaggedRange", starts=i64(4), limits=i64([0, 9]), deltas=i64(-3), Tsplits=tf.int32),
    *cases(
        "RaggedGather",
        {"indices": i32([2, 1, 0, 0]), "OUTPUT_RAGGED_RANK": 2},
        {"indices": i64([[2], [0]]), "OUTPUT_RAGGED_RANK": 3},
        params_nested_splits=SPLITS,
        params_dense_values=LISTS,
    ),
    *cases("RaggedTensorToSparse", rt_nested_splits=SPLITS, rt_dense_values=LISTS),
    *cases("RaggedTensorToSparse", rt_nested_splits=SPLITS[:1], rt_dense_values=CUBE[0]),
    *cases(
        "RaggedTensorToTensor",
        *({"shape": i64(shape)} for shape in (-1, [-1, 1, 2], [4, 3, -1])),
        values=LISTS,
        default_value=strings(b"pad"),
        row_partition_tensors=SPLITS,
        row_partition_types=["ROW_SPLITS", "ROW_SPLITS"],
    ),
    *cases(
        "RaggedTensorToTensor",
        shape=i64([-1, 3, -1]),
        values=CUBE[0],
        default_value=i32(-1),
        row_partition_tensors=[i64(4), i64([0, 0, 2])],
        row_partition_types=["FIRST_DIM_SIZE", "VALUE_ROWIDS"],
    ),
]

REWRITES = [
    {"pattern": r"\|+", "rewrite": ""},
    {"pattern": r"(\w)\|(\w)", "rewrite": r"\2-\1"},
    {"pattern": "^.", "rewrite": "?"},
    {"pattern": "^$", "rewrite": "empty"},
    {"pattern": r"[[:punct:]]", "rewrite": "_", "replace_global": False},
]
CASED = strings([b"MiXed 1", "ÉΣ straße".encode(), b""])
LINES = strings([b"1,2.5,a", b",,", b"-3,NA, b "])
DEFAULTS = [i64([7]), f32([0.5]), strings([b"none"])]
STRINGS = [
    *cases("AsString", *({"input": x} for x in (INTS, FLOATS, ODD_FLOATS, BOOLS, i32(5), NOTHING, WORDS))),
    *cases(
        "AsString", {"precision": 0}, {"precision": 2}, {"scientific": True}, {"shortest": True}, input=FLOATS
    ),
    *cases("AsString", {"width": 5}, {"width": 5, "fill": "0"}, input=i32([-12, 123456])),
    *cases(
        "StringToNumber",
        string_tensor=strings([b" 1 ", b"+2", b"1e3", b"0x10", b"nan", b"-inf", b".1", b"1e39"]),
    ),
    *cases(
        "StringToNumber",
        {"out_type": tf.int32},
        {"out_type": tf.int64},
        string_tensor=strings([b" -7", b"+7", b"007"]),
    ),
    *cases("StringToNumber", string_tensor=strings([[b"0.1"]]), out_type=tf.float64),
    *cases(
        "StringToNumber",
        *({"string_tensor": strings([x])} for x in (b"", b"1_0", b"\\N", b"NULL")),
        refused=True,
    ),
    *cases(
        "StringToNumber",
        *({"string_tensor": strings([x])} for x in (b"1.0", b"3000000000", b"+3000000000", b"")),
        out_type=tf.int32,
        refused=True,
    ),
    *cases(
        "StringSplit",
        *({"delimiter": each, "skip_empty": skip} for each in ("|", "|;", "") for skip in (True, False)),
        input=LISTS,
    ),
    *cases("StringSplit", input=LISTS[:0], delimiter="|"),
    *cases(
        "StringSplitV2",
        *({"sep": sep, "maxsplit": most} for sep in ("|", "||", "") for most in (-1, 1)),
        input=LISTS,
    ),
    *cases("StringJoin", {}, {"separator": "_X_"}, inputs=[WORDS, strings(b"-"), LISTS.reshape(2, 3)]),
    *cases(
        "ReduceJoin",
        *({"reduction_indices": i32(axes)} for axes in (0, -1, [0, 1], [1, 0], [])),
        {"reduction_indices": i32([1]), "keep_dims": True, "inputs": NO_WORDS.T},
        inputs=WORDS,
        separator=", ",
    ),
    *cases("StringLength", {}, {"unit": "UTF8_CHAR"}, input=LISTS),
    *cases("Substr", {"pos": 0, "len": 2}, {"pos": -1, "len": 5}, {"pos": 1, "len": -1}, input=LISTS[2:]),
    *cases("Substr", input=LISTS[4:], pos=i32([3, -2]), len=i32([2, 2]), unit="UTF8_CHAR"),
    *cases("Substr", input=LISTS, pos=1, len=1, refused=True),
    *cases("StaticRegexReplace RegexReplace", *REWRITES, input=np.append(LISTS, WORDS).reshape(3, 4)),
    *cases("StaticRegexFullMatch RegexFullMatch", {"pattern": r"a\|b|\|"}, {"pattern": ".{3}"}, input=LISTS),
    *cases("UnicodeDecode", {}, {"errors": "ignore"}, input=WORDS, input_encoding="UTF-8"),
    *cases("UnicodeDecode", input=WORDS, input_encoding="UTF-8", errors="strict", refused=True),
    *cases(
        "UnicodeEncode",
        input_values=i32([97, 0x5317, 0x1F600, 0, 0xD800, -1]),
        input_splits=i64([0, 2, 2, 6]),
        output_encoding="UTF-8",
    ),
    *cases(
        "StringNGrams",
        {"ngram_widths": [1, 2], "pad_width": 0},
        {"ngram_widths": [3, 2], "pad_width": -1},
        {"ngram_widths": [4], "pad_width": 1, "preserve_short_sequences": True},
        data=CASED[[0, 1, 2, 0, 1]],
        data_splits=i64([0, 1, 1, 5]),
        separator=" ",
        left_pad="<",
        right_pad=">",
        preserve_short_sequences=False,
    ),
    *cases("StringStrip", input=LISTS),
    *cases("StringLower StringUpper", {}, {"encoding": "utf-8"}, input=CASED),
    *cases("DecodeCSV", records=LINES, record_defaults=DEFAULTS, na_value="NA"),
    *cases("DecodeCSV", records=strings([b'1,"2","a,""b"""']), record_defaults=DEFAULTS),
    *cases("DecodeCSV", records=LINES, record_defaults=DEFAULTS[::2], select_cols=[0, 2]),
    *cases(
        "DecodeCSV",
        records=strings([b'"1",2,', b'"3",,"a,\nb",more', b'4,5,c,odd"quote,']),
        record_defaults=DEFAULTS[::2],
        select_cols=[0, 2],
    ),
    *cases("DecodeCSV", records=strings([b'1,2,"a', b",,"]), record_defaults=DEFAULTS, use_quote_delim=False),
    *cases(
        "DecodeCSV",
        *({"records": strings([line])} for line in (b'1,2,"a', b'1,2,a"b', b'1,2,"a"b')),
        record_defaults=DEFAULTS,
        refused=True,
    ),
    *cases(
        "DecodeCSV",
        {"record_defaults": DEFAULTS[:2]},
        {"record_defaults": [i64([])] * 3},
        records=LINES,
        refused=True,
    ),
]

BUCKETS = [{"num_buckets": count} for count in (1, 1000, 2**63 - 1)]
CROSSED = {
    "indices": [PLACES, i64([[0, 0], [0, 1], [1, 0], [3, 0]])],
    "values": [WORDS[1], i64([5, -1, 7, 2**62])],
    "shapes": [SHAPE, SHAPE],
    "dense_inputs": [strings([[b"p", b""]] * 5), i64([[1], [2], [3], [4], [5]])],
}
HASHED = {"hashed_output": True, "hash_key": 0xDECAFCAFFE, "out_type": tf.int64, "internal_type": tf.int64}
HASHING = [
    *cases("StringToHashBucketFast", *BUCKETS, input=ALL_LENGTHS),
    *cases("StringToHashBucketFast", {"input": WORDS}, {"input": NO_WORDS}, {"input": b"one"}, num_buckets=7),
    *cases("StringToHashBucketStrong", *BUCKETS, input=ALL_LENGTHS.reshape(2, -1), key=[133, -137]),
    *cases("StringToHashBucket", *BUCKETS, string_tensor=ALL_LENGTHS),
    *cases("SparseCross", *BUCKETS, {"num_buckets": 0, "hash_key": 5}, **CROSSED, **HASHED),
    *cases("SparseCross", **CROSSED | {"indices": [], "values": [], "shapes": []}, **HASHED, num_buckets=99),
    *cases(
        "SparseCross",
        **CROSSED | {"values": [WORDS[1], LISTS[:4]], "dense_inputs": CROSSED["dense_inputs"][:1]},
        hashed_output=False,
        num_buckets=0,
        hash_key=0,
        out_type=tf.string,
        internal_type=tf.string,
    ),
    *cases("SparseCrossV2", **CROSSED, sep="+"),
    *cases(
        "RaggedCross",
        {"hashed_output": True, "num_buckets": 1000, "out_values_type": tf.int64},
        {"hashed_output": True, "num_buckets": 0, "out_values_type": tf.int64},
        {"hashed_output": False, "num_buckets": 0, "out_values_type": tf.string},
        ragged_values=[strings([b"a", b"", b"c", b"d"]), i64([1, 2, 3, 4, 5, -6])],
        ragged_row_splits=[i64([0, 2, 3, 3, 4, 4]), i64([0, 1, 3, 4, 5, 6])],
        sparse_indices=CROSSED["indices"][1:],
        sparse_values=CROSSED["values"][1:],
        sparse_shape=[SHAPE],
        dense_inputs=CROSSED["dense_inputs"][:1],
        input_order="DRSR",
        hash_key=7,
        out_row_splits_type=tf.int64,
    ),
]

RECORDS = strings(
    [
        example(tags=[b"a", b""], ids=[1, -(2**63), 300], price=[1.5, 2.5], city=[b"x"], other=[1]),
        example(),
        example(tags=[b"c"], ids=[4], city=[b""]),
    ]
)
PARSED = {
    "names": strings([]),
    "sparse_keys": [b"tags", b"absent"],
    "sparse_types": [tf.string, tf.float32],
    "dense_keys": [b"price", b"city", b"ids"],
    "dense_defaults": [f32([0, -1]), strings(b"none"), i64(-1)],
    "dense_shapes": [[2], [], [None]],
}
PARSED_V2 = PARSED | {
    "num_sparse": 2,
    "ragged_keys": [b"other"],
    "ragged_value_types": [tf.int64],
    "ragged_split_types": [tf.int32],
}


def sequence_example(context, **lists):
    def steps(rows):
        features = (tf.train.Example.FromString(example(step=row)).features.feature["step"] for row in rows)
        return tf.train.FeatureList(feature=features)

    record = tf.train.SequenceExample.FromString(context)
    for name, rows in lists.items():
        record.feature_lists.feature_list[name].CopyFrom(steps(rows))
    return record.SerializeToString()


SEQUENCES = strings(
    [
        sequence_example(
            RECORDS[0], words=[[b"a", b"b"], [b"c"]], pairs=[[1.0, 2.0]] * 3, seen=[[1], [2, 3]]
        ),
        sequence_example(RECORDS[1]),
        sequence_example(RECORDS[2], words=[[b"d"]], pairs=[[3.0, 4.0]], seen=[[4]]),
    ]
)
PARSED_SEQUENCES = {
    "debug_name": strings([]),
    "context_sparse_keys": [b"tags"],
    "context_dense_keys": [b"price"],
    "context_ragged_keys": [b"ids"],
    "feature_list_sparse_keys": [b"words"],
    "feature_list_dense_keys": [b"pairs"],
    "feature_list_ragged_keys": [b"seen"],
    "feature_list_dense_missing_assumed_empty": [True],
    "context_dense_defaults": [f32([0, -1])],
    "Ncontext_sparse": 1,
    "context_sparse_types": [tf.string],
    "context_ragged_value_types": [tf.int64],
    "context_ragged_split_types": [tf.int32],
    "context_dense_shapes": [[2]],
    "Nfeature_list_sparse": 1,
    "Nfeature_list_dense": 1,
    "feature_list_dense_types": [tf.float32],
    "feature_list_sparse_types": [tf.string],
    "feature_list_ragged_value_types": [tf.int64],
    "feature_list_ragged_split_types": [tf.int64],
    "feature_list_dense_shapes": [[2]],
}
EXAMPLES = [
    *cases(
        "ParseSequenceExampleV2",
        {"serialized": SEQUENCES},
        {"serialized": SEQUENCES[1:2]},
        **PARSED_SEQUENCES,
    ),
    *cases(
        "ParseSequenceExampleV2",
        {"serialized": [sequence_example(b"", pairs=[[1.0]])]},
        {"serialized": [sequence_example(b"", seen=[[b"a"]])]},
        **PARSED_SEQUENCES,
        refused=True,
    ),
    *cases("ParseExample", serialized=RECORDS, **PARSED),
    *cases("ParseExampleV2", *({"serialized": x} for x in (RECORDS, RECORDS[:0], RECORDS[0])), **PARSED_V2),
    *cases(
        "ParseExampleV2",
        {"serialized": [b"\x0a\x05not an example"]},
        {"serialized": [example(tags=[1])]},
        {"serialized": [example(price=[1.0])]},
        {"serialized": RECORDS, "dense_defaults": [f32([]), strings(b"none"), i64(-1)]},
        **PARSED_V2,
        refused=True,
    ),
]

CASES = [*ELEMENTWISE, *REDUCTIONS, *SHAPES, *INDEXING, *SPARSE, *STRINGS, *HASHING, *EXAMPLES]
