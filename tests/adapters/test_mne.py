import mne
import numpy as np
import pytest

import shrinkage as sh
from shrinkage.mne import compute_covariance
from tests.naive import assert_close, assert_same_covariance, draw, factor_root

pytestmark = pytest.mark.filterwarnings("ignore:No average EEG", "ignore:Epochs are not baseline")
KINDS = ["mag"] * 5 + ["grad"] * 6 + ["eeg"] * 8 + ["eog", "stim", "ref_meg"]
UNITS = np.array([{"mag": 1e-13, "grad": 1e-11}.get(kind, 1e-5) for kind in KINDS])


@pytest.fixture(autouse=True)
def quiet():
    with mne.use_log_level("error"):
        yield


def recording(rng, units=UNITS):
    data = draw(rng, factor_root(rng, len(KINDS)), 3000, lag_one=0.6) * units
    info = mne.create_info([f"{kind} {i}" for i, kind in enumerate(KINDS)], 100, KINDS)
    info["bads"] = ["eeg 12"]
    return mne.io.RawArray(data.T, info, first_samp=700)


@pytest.fixture
def raw(rng):
    return recording(rng)


def epochs_of(raw, **options):
    starts = np.arange(1, 28)
    events = np.c_[raw.first_samp + 100 * starts, 0 * starts, 1 + starts % 2]
    return mne.Epochs(raw, events, tmin=-0.3, tmax=0.5, **options)


def assert_same(ours, theirs, tolerance=1e-8):
    for key in ("names", "bads", "projs"):
        assert ours[key] == theirs[key]
    sizes = np.sqrt(np.outer(theirs.data.diagonal(), theirs.data.diagonal()))
    assert_close(ours.data / sizes, theirs.data / sizes, tolerance)


@pytest.mark.parametrize("picks", [None, "eeg", ["eeg 13", "eeg 12", "eog 19"], [0, 12, 13]])
def test_unshrunk_raw_data_match_mne(raw, picks):
    raw.set_eeg_reference(projection=True)
    before = raw.get_data()
    ours = compute_covariance(raw, picks=picks, tmin=2, tmax=21.99, method="sample")
    theirs = mne.compute_raw_covariance(raw, picks=picks, tmin=2, tmax=22)
    assert_same(ours, theirs)
    assert ours.nfree == theirs.nfree and (raw.get_data() == before).all()


@pytest.mark.parametrize("keep", [True, False])
def test_unshrunk_epochs_match_mne(raw, keep):
    epochs = epochs_of(raw.drop_channels("ref_meg 21"))
    options = {"tmax": 0, "keep_sample_mean": keep}
    ours = compute_covariance(epochs, method="sample", **options)
    theirs = mne.compute_covariance(epochs, **options)
    theirs["data"] *= (1 - 1 / (theirs.nfree + 1)) ** keep  # It counts a mean that it never took.
    assert_same(ours, theirs)


def test_epochs_are_pooled_and_weighed(raw):
    epochs = epochs_of(raw, baseline=None, preload=True).pick("grad")
    data, weights = epochs.get_data().mT, np.arange(27.0)
    for centred in (True, False):
        by_row = weights[:, None].repeat(31, 1)
        expected = sh.estimate(data[:, :31], pool=True, weights=by_row, assume_centered=centred)
        found = compute_covariance(epochs, tmax=0, weights=weights, assume_centered=centred)
        assert_close(found.data, expected.matrix)
    with pytest.raises(ValueError, match="weights must have one of the shapes"):
        compute_covariance(epochs, weights=weights[1:])


def test_bad_spans_and_joins_break_a_recording_into_stretches(raw):
    raw.pick("mag")
    data = raw.get_data().T
    raw[:, 1000:1200], raw[:, 1200:] = 1, data[1200:].T + 1e-9
    raw.set_annotations(mne.Annotations([10, 20], [2, 0], ["BAD_jump", "EDGE boundary"]))
    expected = sh.estimate([data[:1000], data[1200:2000], data[2000:]], pool=True)
    assert_close(compute_covariance(raw).data, expected.matrix, 1e-8)
    kept = compute_covariance(raw, reject_by_annotation=False, method="sample")
    assert kept.data.min() > 0.01


@pytest.mark.parametrize("method", ["loo", "linear", "qis"])
def test_the_units_of_the_channel_types_change_nothing(method):
    mixed, plain = (
        compute_covariance(recording(np.random.default_rng(0), units), tmax=1, method=method).data
        for units in (UNITS, 1.0)
    )
    units = np.delete(UNITS[:19], 12)
    assert_same_covariance(mixed / np.outer(units, units), plain, 1e-7)


@pytest.mark.parametrize("projection", [True, False])
def test_mne_finds_the_rank_and_whitens_after_a_file_and_a_reference(raw, projection, tmp_path):
    raw.drop_channels("ref_meg 21").filter(1, 30).set_eeg_reference(projection=projection)
    raw.save(tmp_path / "one_raw.fif")  # in single precision
    raw = mne.io.read_raw_fif(tmp_path / "one_raw.fif")
    compute_covariance(epochs_of(raw), tmax=0).save(tmp_path / "one-cov.fif")
    ours = mne.read_cov(tmp_path / "one-cov.fif")
    theirs = mne.compute_covariance(epochs_of(raw), tmax=0)
    assert len(ours["projs"]) == projection
    assert mne.compute_rank(ours, info=raw.info) == mne.compute_rank(theirs, info=raw.info)
    whitener, names = mne.cov.compute_whitener(ours, raw.info, pca=True)
    assert 0.7 < (whitener @ raw.get_data(names)).var() < 1.4


def test_a_short_real_baseline_whitens_better_than_mne_s_own(muse):
    data = mne.filter.filter_data(muse[0], 256, 1, 30)
    raw = mne.io.RawArray(data, mne.create_info(4, 256, "eeg"))

    def loss(covariance):
        return np.linalg.slogdet(covariance)[1] + np.trace(
            np.linalg.solve(covariance, np.cov(data))
        )

    spans = [{"tmin": start, "tmax": start + 0.25} for start in range(2, 58, 2)]
    ours = [loss(compute_covariance(raw, **span).data) for span in spans]
    theirs = [loss(mne.compute_raw_covariance(raw, tstep=None, **span).data) for span in spans]
    assert np.mean(ours) < np.mean(theirs)


def test_messages_name_the_cause(raw):
    raw["eeg 14", :] = 0
    with pytest.warns(sh.ShrinkageWarning, match="'eeg 14'"):
        compute_covariance(raw)
    with pytest.raises(ValueError, match=r"span 0 to 29\.99 s"):
        compute_covariance(raw, tmin=40)
    with pytest.raises(TypeError, match="Raw or Epochs, got ndarray"):
        compute_covariance(raw.get_data())


def test_an_earlier_covariance_as_target_is_matched_by_name(raw):
    names = compute_covariance(raw).ch_names
    earlier = mne.compute_raw_covariance(raw, tmin=5, picks=[*names[::-1], "eog 19"])
    matrix = mne.compute_raw_covariance(raw, tmin=5).data
    expected = sh.estimate(raw.get_data(names)[:, :51].T, target=matrix).matrix
    assert_same_covariance(compute_covariance(raw, tmax=0.5, target=earlier).data, expected, 1e-6)


def test_rejected_epochs_are_left_out_without_changing_the_input(raw):
    raw["eeg 14", 510] = 1
    epochs = epochs_of(raw, reject={"eeg": 0.1})
    found = compute_covariance(epochs, keep_sample_mean=False, method="sample")
    assert len(epochs.events) == 27
    assert found.nfree == (26 - 2) * 81


def test_offsets_without_a_baseline_are_pointed_out(raw):
    raw.pick("eeg").apply_function(lambda channel: channel + 1e-3)
    with pytest.warns(sh.ShrinkageWarning, match="not baseline corrected"):
        compute_covariance(epochs_of(raw, baseline=None))
    raw.filter(0.1, None, method="iir").apply_function(lambda channel: channel + 1e-3)
    with pytest.warns(sh.ShrinkageWarning, match="not baseline corrected"):
        compute_covariance(epochs_of(raw, baseline=None))


def preprocessed(rng, how, samples):
    """A recording of 40 channels, and how many dimensions it has left."""
    data = draw(rng, factor_root(rng, 40), samples).T
    if how == "unrecorded":  # as by ICA or Maxwell filtering
        basis = np.linalg.qr(rng.normal(size=(40, 28))).Q
        data = basis @ basis.T @ data
    raw = mne.io.RawArray(1e-6 * data, mne.create_info(40, 100, "eeg"))
    if how == "projections":
        raw.add_proj(mne.compute_proj_raw(raw, n_eeg=2, duration=None)).apply_proj()
    references = {"average": "average", "one": ["3"], "linked": ["3", "8"]}
    if how in references:
        raw.set_eeg_reference(references[how])
    return raw, {"none": 40, "projections": 38, "unrecorded": 28}.get(how, 39)


@pytest.mark.parametrize("how", ["none", "average", "one", "linked", "projections", "unrecorded"])
@pytest.mark.filterwarnings("ignore::shrinkage.ShrinkageWarning")
def test_few_samples_leave_empty_only_what_was_removed(rng, how):
    raw, rank = preprocessed(rng, how, 2000)
    short = mne.make_fixed_length_epochs(raw, 0.1, preload=True)[:2]
    found = [compute_covariance(raw, tmin=5, tmax=5.19)]
    if how != "unrecorded":  # Twenty samples alone cannot show that.
        found += [compute_covariance(raw.copy().crop(0, 0.19)), compute_covariance(short)]
    for covariance in found:
        assert np.linalg.matrix_rank(covariance.data, rtol=1e-9) == rank
        whitener, _ = mne.cov.compute_whitener(covariance, raw.info, pca=True)
        assert 0.6 < (whitener @ raw.get_data()).var() < 1.8


@pytest.mark.parametrize("band", [(1, 40), (8, 13)])
def test_thirty_filtered_baselines_whiten_new_ones(rng, band):
    data = draw(rng, factor_root(rng, 32), 20000, lag_one=0.9).T
    raw = mne.io.RawArray(1e-6 * data, mne.create_info(32, 250, "eeg"))
    raw.filter(*band).set_eeg_reference()
    events = mne.make_fixed_length_events(raw, start=1, duration=0.6)
    epochs = mne.Epochs(raw, events, tmin=-0.2, tmax=0, preload=True)
    whitener, _ = mne.cov.compute_whitener(compute_covariance(epochs[:30]), raw.info, pca=True)
    assert 0.9 < np.mean((whitener @ epochs[30:].get_data()) ** 2) < 1.15


def test_a_beamformer_finds_a_sustained_evoked_source(rng):
    montage = mne.channels.make_standard_montage("biosemi32")
    info = mne.create_info(montage.ch_names, 250, "eeg").set_montage(montage)
    sphere = mne.make_sphere_model("auto", "auto", info)
    grid = mne.setup_volume_source_space(pos=20, sphere=sphere, exclude=20)
    forward = mne.make_forward_solution(info, None, grid, sphere)
    gain, places = forward["sol"]["data"], forward["source_rr"]
    gain = gain / np.median(np.linalg.norm(gain, axis=0))
    for source in rng.choice(len(places), 3, replace=False):
        data = gain[:, ::11] @ rng.normal(size=(60, gain[:, ::11].shape[1], 150)) / 6
        data += 0.1 * rng.normal(size=data.shape)
        data[..., 75:] += gain[:, 3 * source, None] / np.linalg.norm(gain[:, 3 * source])
        epochs = mne.EpochsArray(1e-6 * data, info, tmin=-0.2, baseline=(None, 0))
        epochs.set_eeg_reference(projection=True).apply_proj()
        noise = compute_covariance(epochs, tmax=0)
        active = compute_covariance(epochs, tmin=0.15, tmax=0.35)
        filters = mne.beamformer.make_lcmv(
            epochs.info, forward, active, noise_cov=noise, pick_ori="max-power"
        )
        assert mne.beamformer.apply_lcmv_cov(active, filters).data.argmax() == source


@pytest.mark.parametrize("in_epochs", [False, True])
def test_a_channel_may_have_the_name_of_a_type(rng, in_epochs):
    data = 1e-5 * rng.standard_normal((3, 600))

    def estimated(names, **options):
        raw = mne.io.RawArray(data, mne.create_info(names, 100, "eeg"), verbose="error")
        inst = mne.make_fixed_length_epochs(raw, verbose="error") if in_epochs else raw
        return compute_covariance(inst, **options)

    names = ["Fz", "eeg", "misc"]
    found = estimated(names)
    assert found.ch_names == names
    assert_close(found.data, estimated(list("abc")).data)
    assert estimated(names, picks=[1, 2], target=found).ch_names == names[1:]
