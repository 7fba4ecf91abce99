"""What generated branches and loops call. The code writer lays out their blocks."""

from collections.abc import Callable, Sequence

from ctrprep.convert.lowering.registry import helper
from ctrprep.tamed_paddle import paddle


@helper
def while_loop(
    condition: Callable[..., paddle.Tensor],
    body: Callable[..., Sequence[paddle.Tensor]],
    variables: Sequence[paddle.Tensor],
) -> Sequence[paddle.Tensor]:
    if paddle.in_dynamic_mode():
        # Run eagerly, Paddle's own loop overwrites its variables, and gradients are lost.
        while condition(*variables):
            variables = body(*variables)
        return variables

    # The predictor frees what a loop starts from or passes on, even if something else still needs it.
    def copies(tensors: Sequence[paddle.Tensor]) -> list[paddle.Tensor]:
        return [paddle.assign(tensor) for tensor in tensors]

    return list(
        paddle.static.nn.while_loop(condition, lambda *state: copies(body(*state)), copies(variables))
    )
