from hypothesis import given
from hypothesis import strategies as st

from scae.schedule import pairwise_schedule, stage_lengths


@given(st.integers(1, 8), st.integers(0, 100))
def test_stage_lengths_use_every_epoch(stages, spare):
    lengths = stage_lengths(stages + spare, stages)
    assert (len(lengths), sum(lengths)) == (stages, stages + spare)
    assert min(lengths) >= 1


def test_fifty_epochs_are_split_as_in_the_paper():
    assert stage_lengths(50, 3) == [10, 10, 30]


def test_a_cut_brings_later_stages_forward_at_their_full_lengths():
    schedule = pairwise_schedule(3, (2, 3, 4), epoch_steps=10)
    assert schedule.cut(30).ends == [20, 30, 70]
    assert schedule.cut(20) == schedule
    assert [schedule.index_at(step) for step in (0, 19, 20, 50, 99)] == [0, 0, 1, 2, 2]
