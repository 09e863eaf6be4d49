"""The training loop, and what it is fed."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from mwes import Method, dispatch
from mwes.motion import JOINTS
from mwes.recognition.examples import Examples, LabelledSeries
from mwes.recognition.protocol import watched_times
from mwes.recognition.saving import Saved
from mwes.recognition.series import STEP, pose_series, word_series
from mwes.recognition.streams import FrameConverter, pose_steps
from mwes.stores.protocol import Label
from tests.samples import action

pytestmark = pytest.mark.usefixtures("torch")


def actions():
    kinds = ("kick", "wave", "squat")
    return Examples(
        [LabelledSeries(pose_series(action(kind, n)), [Label(kind)]) for kind in kinds for n in range(4)]
    )


def trained(job, examples, **options):
    return dispatch.trainer(Method("lstm", **options), job)(examples)


def test_a_seed_fixes_the_weights_and_leaves_the_caller_s_alone(torch):
    before = torch.get_rng_state()
    first, again, other = (trained("classify", actions(), steps=5, seed=seed) for seed in (1, 1, 2))
    assert all(np.array_equal(first.weights[key], again.weights[key]) for key in first.weights)
    assert not np.array_equal(first.weights["head.weight"], other.weights["head.weight"])
    first.describe(actions().clips)
    assert torch.equal(before, torch.get_rng_state())


@given(arrays(bool, st.tuples(st.integers(1, 60), st.integers(1, 4))), st.integers(0, 9))
def test_holding_out_leaves_each_class_three_quarters(holds, seed):
    from mwes.neural.training import held_out

    held = held_out(holds, np.random.default_rng(seed))
    assert 8 * held.sum() <= len(holds)
    assert (4 * holds[held].sum(axis=0) <= holds.sum(axis=0)).all()


@pytest.mark.parametrize("agrees", [True, False])
def test_training_stops_early_only_if_held_out_examples_get_worse(torch, agrees):
    from mwes.neural.training import Task, train

    drawn = []

    def source(places):
        def draw(random):
            drawn.append(frozenset(places.tolist()))
            target = -1 if len(places) == 8 and not agrees else 1
            return np.ones((1, 1), np.float32), np.full((1, 1), 100 * target, np.float32)

        return draw

    task = Task("", np.ones((64, 1), bool), source, torch.nn.functional.mse_loss, 0.01)
    train(lambda inputs: torch.nn.Linear(1, 1), task, Method("lstm", steps=360))
    held, rest, everything = sorted(set(drawn), key=len)
    assert (len(held), held | rest, held & rest) == (8, everything, set())
    assert drawn.count(rest) == (240 if agrees else 90)
    assert drawn[-120:] == [everything] * 120


def test_a_stream_scores_as_the_whole_does_so_nothing_later_counts():
    watcher = trained("watch", actions(), steps=5)
    series = pose_series(action("kick", 9))
    advance = watcher.start()
    steps = pose_steps((frame for frame in series.values), FrameConverter(JOINTS, 3, 30, "+Y"))
    stepwise = np.concatenate([advance(step) for step, _ in steps])
    assert stepwise.std(axis=0).min() > 1e-4
    np.testing.assert_allclose(stepwise, watcher.start()(series)[: len(stepwise)], atol=1e-5)


@pytest.mark.parametrize("job", ["annotate", "watch"])
def test_scores_stand_for_the_promised_moments_and_classes_overlap(job):
    """Each class is one dimension of the segment vectors, so only a shift in time can be wrong."""

    def take(seed):
        random = np.random.default_rng(seed)
        vectors, labels = np.zeros((400, 32), np.int8), []
        for column, label in enumerate("ab"):
            for first, stop in random.integers(4, 12, 32).cumsum().reshape(-1, 2).tolist():
                vectors[first:stop, column] = 127
                labels.append(Label(label, (first + 2) * STEP, (stop + 2) * STEP))
        return LabelledSeries(word_series(np.zeros((400, 1), np.uint16), vectors), labels)

    examples, unseen = Examples([take(0), take(1)]), take(2)
    model, series = trained(job, examples, steps=120), unseen.series
    scores = model.scores(series) if job == "annotate" else model.start()(series)
    times = series.step_middles() if job == "annotate" else watched_times(series)
    errors = [np.mean((scores > 0.5) != examples.truth(unseen, times + shift)) for shift in (-STEP, 0, STEP)]
    assert errors[1] < 0.03 < min(errors[0], errors[2])


def test_the_tags_of_saved_models_never_change():
    """A new field goes last and has a default, so that stored models keep loading."""
    for method in ("default", "lstm", "motion-image"):
        dispatch.trainer(Method(method), "classify")
    released = """
        Model classes basis jobs format; Points stored; Ridge landmarks weights;
        Covariance names projection offset; Descriptor covariances centre scale;
        KernelClassifier descriptor ridge sharpness either_side; StepProjection centre axes;
        KernelAnnotator projection scale ridge; KernelWatcher projection scale ridge;
        Gallery extractor points targets sizes; NeighbourClassifier gallery vote k;
        ConfusionClassifier gallery extras confusion widest k;
        SegmentAnnotator gallery lengths elasticity thresholds;
        LstmClassifier weights samples; OfflineLstm weights; OnlineLstm weights;
        MotionImage mean spread resnet hidden
    """
    for tag, *fields in map(str.split, released.split(";")):
        assert list(Saved.by_tag[tag].field_names())[: len(fields)] == fields
