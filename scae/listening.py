"""Tells whether any callback needs to see each batch, without which many can run in one call."""

from collections.abc import Sequence

from keras.callbacks import BackupAndRestore, Callback, ModelCheckpoint, TensorBoard

from .keras_internals import is_profiling

TRAIN_HOOKS = ("on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end")
TEST_HOOKS = ("on_test_batch_begin", "on_test_batch_end")


def listens(callbacks: Sequence[Callback], hooks: Sequence[str]) -> bool:
    """Return whether any callback does something in any of these hooks."""
    return any(_acts(callback, hook) for callback in callbacks for hook in hooks)


def _acts(callback: Callback, hook: str) -> bool:
    function = getattr(getattr(callback, hook), "__func__", None)
    if function is getattr(Callback, hook):
        return False
    if function in (ModelCheckpoint.on_train_batch_end, BackupAndRestore.on_train_batch_end):
        return callback.save_freq != "epoch"
    if function is getattr(TensorBoard, hook):
        return callback.update_freq != "epoch" or callback.write_steps_per_second or is_profiling(callback)
    return True
