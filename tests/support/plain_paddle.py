"""Runs a model's `inference/` as Paddle's own guide does, with none of ctrprep's settings."""

from ctrprep.tamed_paddle import paddle


def plain_outputs(model, feed):
    files = (str(model.folder / "inference" / name) for name in ("model.json", "model.pdiparams"))
    predictor = paddle.inference.create_predictor(paddle.inference.Config(*files))
    tensors = predictor.run(model.layer_inputs(feed))
    return {spec.name: tensor.numpy() for spec, tensor in zip(model.manifest.outputs, tensors, strict=True)}
