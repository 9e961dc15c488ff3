"""One faulty port for each way in which ports go wrong: edits to the example's correct statsmodels port."""

import json
import shutil
from pathlib import Path

EXAMPLE = Path(__file__).parents[1] / "examples/port"
FISHER = "x, p = fit_firth.design.matrix, fit_firth.predict().to_numpy()\nse_firth = np.sqrt(np.diag(np.linalg.inv(x.T * p * (1 - p) @ x)))"
RIDGE = (
    "from sklearn.linear_model import LogisticRegression\n"
    "fit_stroke = LogisticRegression().fit(fit_stroke.model.data.orig_exog.iloc[:, 1:], d['event'])\n"
)

# The cause: the variable that must lead the report, the text to replace, and its replacement.
FAULTS = {
    "missing-values": ("fit.ps", "binomial = sm", "d = d.dropna()\nbinomial = sm"),
    "none-is-missing": ("fit.ps", ', keep_default_na=False, na_values=["NA"]', ""),
    "outcome-level": ("fit.stroke", '"event ~ treated + C(grade', '"stroke ~ treated + C(grade'),
    "xor": ("fit.ps", "I(age**2)", "I(age^2)"),
    "reference-level": ("fit.ps", "C(site)", "C(site, Treatment(3))"),
    "not-a-factor": ("fit.ps", "C(site)", "site"),
    "ordered-factor": ("fit.stroke", "C(grade, Poly)", "grade"),
    "scale": ("fit.ps", ", ddof=1", ""),
    "spline-basis": ("fit.cost", "treated + spline", "treated + bs(age, df=3)"),
    "no-intercept": ("fit.robust", 'sm.add_constant(d[["treated", "bmi"]])', 'd[["treated", "bmi"]]'),
    "aliased": ("fit.plain", '"cost ~ treated + bmi"', '"cost ~ treated + I(1 - treated) + bmi"'),
    "weights-ignored": ("fit.ipw", "var_weights=w", "weights=w"),
    "freq-weights": ("fit.cost", 'var_weights=d["visits"]', 'freq_weights=d["visits"]'),
    "dispersion": ("fit.ipw", 'scale="X2"', ""),
    "ridge": ("fit.stroke", "fit_falls =", f"{RIDGE}fit_falls ="),
    "offset": ("fit.falls", ', offset=np.log(d["years"])', ""),
    "family": ("fit.firth", 'ca.firth("event ~ marker + treated", d)', 'ca.flac("event ~ marker + treated", d)'),
    "fisher-information": ("se.firth", "se_firth = fit_firth.bse", FISHER),
    "covariance-type": ("se.robust", "HC3_se", "HC0_se"),
    "interval-type": ("ci.stroke", "fit_falls =", "ci_stroke = fit_stroke.conf_int()\nfit_falls ="),
    "percentile-rule": ("ci.boot$percentile", ', method="weibull"', ""),
    "random-draws": ("boot.cost", "ca.RRandom(1)", "ca.RRandom(2)"),
    "separation": (
        "fit",
        "ci_boot =",
        'fit = smf.glm("event ~ marker + treated", d, family=binomial).fit()\nci_boot =',
    ),
}


def copy_example(folder):
    shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True)
    return folder


def assert_diagnosed(cli, folder, cause, *options):
    variable, old, new = FAULTS[cause]
    port = (copy_example(folder) / "port_statsmodels.py").read_text()
    assert port.count(old) == 1
    (folder / "faulty.py").write_text(port.replace(old, new))
    script = folder / ("separated.R" if cause == "separation" else "analysis.R")
    status, out, err = cli("compare", script, folder / "faulty.py", "--report", folder / "out.json", *options)
    assert status == 1, out + err
    first = json.loads((folder / "out.json").read_text())["findings"][0]
    assert (first["variable"], first["cause"]) == (variable, cause), out
    assert f"Cause: {cause}." in out
