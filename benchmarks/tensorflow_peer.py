"""How TensorFlow is set up wherever it is the peer."""

from contextlib import suppress


def tensorflow_on(threads):
    import tensorflow as tf

    with suppress(RuntimeError):  # an earlier benchmark has started it, on all cores
        tf.config.threading.set_inter_op_parallelism_threads(threads)
        tf.config.threading.set_intra_op_parallelism_threads(threads)
    return tf


def without_tuner(dataset):
    """For a dataset with nothing left to tune. Each pass would wait for the tuner: up to as long again."""
    import tensorflow as tf

    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.with_options(options)
