"""Writes the EasyRec config for a sampled table."""

from collections.abc import Iterator

from ctrprep.config.schema import FeatureType
from ctrprep.infer.draft import Draft, config_text
from ctrprep.infer.roles import Column, Guess, Sample, choose_labels, guess_feature, guess_label

_EMBEDDING_DIM = 16
_KIND_NAMES = {FeatureType.RAW: "numeric", FeatureType.ID: "id", FeatureType.TAG: "list"}


def draft_config(sample: Sample, label: str | None) -> Draft:
    labels = choose_labels(sample.columns, label)
    renamed = {} if sample.has_names else {labels[0].name: "label"}
    label_names = [renamed.get(column.name, column.name) for column in labels]
    guesses = {
        renamed.get(column.name, column.name): (guess_label if column in labels else guess_feature)(column)
        for column in sample.columns
    }
    lines = [
        f"# An EasyRec config, guessed by `ctrprep init` from the first {len(labels[0].cells):,} rows.",
        "data_config {",
        *(f"  {key}: {value}" for key, value in sample.settings.items()),
        *(f"  label_fields: {config_text(name)}" for name in label_names),
        "  # An empty cell counts as 0 or as no id, unless its field has a default_val.",
        *(
            f"  input_fields {{ input_name: {config_text(name)} input_type: {guess.field_type} }}"
            for name, guess in guesses.items()
        ),
        *(
            f"  # {config_text(name)} is left out: this input type cannot read it."
            for name in sample.unreadable
        ),
        "}",
        "",
        "# A RawFeature is a number; min_val and max_val scale it, and boundaries bucket it.",
        "# An IdFeature is one hashed id and a TagFeature a list of them; both read text or integers.",
        "feature_config {",
        *(line for name, guess in guesses.items() for line in _feature_lines(name, guess)),
        "}",
        *_model(labels),
    ]
    return Draft(".config", "\n".join(lines) + "\n", _summary(sample, label_names, guesses))


def _feature_lines(name: str, guess: Guess) -> Iterator[str]:
    if guess.remark:
        yield f"  # {config_text(name)} {guess.remark}."
    if guess.feature_type is None:
        return
    settings = {"input_names": config_text(name), "feature_type": guess.feature_type} | {
        key: config_text(value) if isinstance(value, str) else value for key, value in guess.settings.items()
    }
    if "hash_bucket_size" in settings:
        settings["embedding_dim"] = _EMBEDDING_DIM
    yield "  features { " + " ".join(f"{key}: {value}" for key, value in settings.items()) + " }"


def _model(labels: list[Column]) -> list[str]:
    if labels[0].is_binary:
        return []
    return [
        "",
        "# The label is not just 0 and 1, so any number is allowed. For classes, set num_class instead.",
        "model_config { loss_type: L2_LOSS }",
    ]


def _summary(sample: Sample, labels: list[str], guesses: dict[str, Guess]) -> str:
    kinds = [guess.feature_type for guess in guesses.values()]
    counts = [f"{kinds.count(kind)} {name}" for kind, name in _KIND_NAMES.items() if kind in kinds]
    summary = (
        f"{sample.description}; label {', '.join(map(repr, labels))}; features: {', '.join(counts) or 'none'}"
    )
    return summary + (f"; not readable: {', '.join(sample.unreadable)}" if sample.unreadable else "")
