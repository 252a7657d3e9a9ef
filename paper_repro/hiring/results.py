"""The hiring page."""

from paper_repro.asking import about_tokens
from paper_repro.hiring import checks, tables
from paper_repro.hiring.baselines import REPEATS, SAMPLE_SIZE, SAMPLES
from paper_repro.hiring.rows import DEFAULT, LEARNED, PAPER, WORKING, all_rows, all_usage, fit_all
from paper_repro.metrics import target_dials
from paper_repro.page import Page
from paper_repro.recording import Recording


def build(page: Page, recording: Recording) -> None:
    dials, cosines = target_dials(recording.path("dials.csv")), recording.read("cosines.csv", "feature")
    fits = fit_all(recording)
    rows = all_rows(recording, fits)
    page.section(
        "Recovery of the 16 dials",
        "Ours, with the paper's figure in brackets. K is the number of features; lower leakage is better.",
    )
    tables.add_recovery(page, tables.measure(rows, dials, cosines))
    page.bullets(
        "How the settings differ:",
        "The paper's letters were templated, compared 40 times each and judged and rated by a small model. "
        f"Ours are compared {2 * len(fits[PAPER].verdicts) // len(dials)} times each, and one model does "
        "every job.",
        f"Multi-score averages {REPEATS} ratings (the paper: 6 to 20); single-score is the first of them.",
        f"Local LLMs merges {SAMPLES} rubrics, each from {SAMPLE_SIZE} letters (the paper: 27).",
        "'Ridge 1' is the paper's screen and errors with a stronger ridge. 'Reliable features' are the "
        "ones that it keeps, and reuse the ratings of 'All features'.",
        "'Our fit' learns a ridge per feature and uses the default screen. 'Our default' is a separate run "
        "of `featurechoice discover`, which writes a rubric from a few comparisons, rates every letter and "
        "checks the ratings. Its scores here are the levels that it reports.",
        "Sem.R embeds names with MiniLM (the paper: text-embedding-3-large), and sets its bar in the same "
        "way.",
    )
    usage = all_usage(recording)
    page.section("Calls and tokens", about_tokens(usage))
    tables.add_costs(page, rows, usage)
    page.section(
        "Paired bootstrap",
        f"95% intervals from {tables.RESAMPLES} resamples of the letters. Scores are held fixed, so the "
        "intervals do not cover asking the model again. The dials are near-orthogonal by design and a "
        "resample of them is not, so correlations near zero grow. That raises leakage and shrinks the "
        "differences in it, and an interval can lie beside its estimate.",
    )
    tables.add_bootstrap(page, rows, dials, cosines)
    page.section("Features by dials", "Absolute correlation of each feature's scores with each dial.")
    shown = {name: rows[name].scores for name in (WORKING, "Direct LLM", DEFAULT)}
    page.figure(checks.heat_map(shown, dials), "dials", "Heat maps of features by dials")
    page.section(
        "Sensitivity to the two thresholds",
        "Each cell is features kept / dials tracked / Stat.R, from one fit of all features per ridge. The "
        "paper uses ridge 0.001, kappa ≤ 10 and rho above 0.75, and gets 21 / 16 / 0.85.",
    )
    checks.add_thresholds(page, fits[PAPER].verdicts, dials)
    page.section(
        "Out-of-fold calibration",
        "Five folds of whole comparisons, over the features that each fit keeps, so losses compare only "
        "within a fit. The paper finds its fit well calibrated.",
    )
    checks.add_calibration(page, {name: fits[name] for name in (PAPER, WORKING, LEARNED)})
    page.section(
        "A position effect per feature",
        "Each feature that ridge 1 keeps, refitted with its own position effect (95% Laplace intervals). "
        "The paper finds that the scores barely move.",
    )
    checks.add_positions(page, fits[WORKING])
