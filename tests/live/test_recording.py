"""What a script's golden file holds."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import covadjust as ca
from covadjust.ports.record.golden import record, replay
from covadjust.ports.records import FitRecord, results_in
from covadjust.ports.settings import Settings
from port_pairs import copy_pairs


def stored_text(script):
    golden = script.with_suffix(".golden.json")
    record(script, golden)
    return json.dumps(json.loads(golden.read_text())["value"]), replay(script, golden)


def numbers_of(text):
    return np.array(re.findall(r"-?\d+\.\d+(?:e-?\d+)?", text), dtype=float)


def test_no_identifier_date_or_value_of_a_patient_is_stored(tmp_path):
    text, _ = stored_text(copy_pairs(tmp_path) / "private.R")
    data = pd.read_csv(tmp_path / "d.csv")
    days = (pd.to_datetime(data.dob) - pd.Timestamp(0)).dt.days
    secrets = [*data.pid, *data.pid.str.removeprefix("MRN"), *data.dob, *(f"{day}.0" for day in days[days.abs() > 999])]
    assert [secret for secret in secrets if re.search(rf"(?<![\d.]){re.escape(secret)}(?!\d)", text)] == []
    assert not np.isin(data.sbp[data.sbp % 1 > 0], numbers_of(text)).any()


def test_models_of_a_few_rows_are_stored_only_as_sums(tmp_path):
    text, stored = stored_text(copy_pairs(tmp_path) / "private_small.R")
    data = pd.read_csv(tmp_path / "v40.csv")
    means = data.groupby("pid").y.mean().to_numpy()
    assert not np.isclose(means[means % 1 > 0, None], numbers_of(text), rtol=1e-9).any()
    assert not any(isinstance(result, FitRecord) for _, result in results_in(dict(stored)))
    assert [(capture.count, capture.values) for capture in stored.captured("result")] == [(40, [])]


def test_subjects_values_are_not_stored_in_other_forms(tmp_path):
    (copy_pairs(tmp_path) / "few.csv").write_text("name,x\nAnnika,1.5\nBertil,2.5\nCarina,3.5\nDagmar,4.5\n")
    (tmp_path / "a.R").write_text(
        """d <- read.csv("d.csv"); v <- read.csv("v40.csv"); few <- read.csv("few.csv")
        fit <- lm(sbp ~ age, d)
        each <- marginaleffects::predictions(fit)
        without <- lm(sbp ~ age, d[-17, ])
        rest <- d[-17, ]
        set.seed(1); medians <- boot::boot(d$sbp[1:100], function(x, i) median(x[i]) + 0.01 * all(i == 1:100), 50)
        v$number <- as.integer(factor(v$pid)); v$code <- sprintf("P%02d", v$number)
        by_code <- tapply(v$y, v$code, mean)
        wide <- t(tapply(v$y, v$number, mean))
        for (own in split(v$y, v$pid)) print(mean(own))
        fixed <- lm(y ~ 0 + factor(number), v); shown <- coef(fixed); tested <- lmtest::coeftest(fixed)
        who <- head(few$name, 2); coded <- head(factor(few$name), 2)
        """
    )
    text, stored = stored_text(tmp_path / "a.R")
    data, visits = pd.read_csv(tmp_path / "d.csv"), pd.read_csv(tmp_path / "v40.csv")
    predictions = ca.glm("sbp ~ age", data).predict().to_numpy()
    means = visits.groupby("pid").y.mean().to_numpy()
    less_one = data.drop(index=16)[["age", "sbp"]].mean()  # with the means of all rows, these give that row
    secrets = np.concatenate(
        [predictions, means[~np.isclose(means, means.round(2))], data.sbp[data.sbp % 1 > 0], less_one]
    )
    assert not np.isclose(secrets[:, None], numbers_of(text), rtol=1e-9).any()
    assert not any(word in text for word in ("Annika", "Dagmar", "P07"))
    assert ca.compare(stored["who"], ["Annika", "Bertil"]).ok
    assert ca.compare(stored["without"], ca.glm("sbp ~ age", data.drop(index=16))).ok


def test_a_record_follows_what_the_script_reads_and_not_what_it_writes(tmp_path):
    script, golden = tmp_path / "a.R", tmp_path / "a.json"
    files = {
        "more.R": "k <- 2\n",
        "data1.csv": "id,x\nAnn,1.25\nBob,2.75\n",
        "out.csv": "",
        "mine.R": "covadjust_value.odd <- function(x) x$v\n",
    }
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    script.write_text(
        "source('more.R'); d <- read.csv(paste0('data', 1, '.csv')); write.csv(d, 'out.csv')\n"
        "first <- d[1, ]; who <- d$id[2]; print(d); cat(d$id, d$x)\n"
        "o <- structure(list(v = 1 / 7), class = 'odd'); plot(1); quit()"
    )
    record(script, golden, Settings(r_converters=tmp_path / "mine.R"))
    assert not any(secret in golden.read_text() for secret in ("Ann", "Bob", "1.25", "2.75"))
    (tmp_path / "out.csv").unlink()
    assert replay(script, golden)["o"] == 1 / 7
    for name, shown in (("more.R", "more.R"), ("data1.csv", r"\.csv")):
        (tmp_path / name).write_text(files[name] + "\n")
        with pytest.raises(ca.GoldenError, match=shown):
            replay(script, golden)
        (tmp_path / name).write_text(files[name])
    record(script, golden, keep_rows=True)
    assert replay(script, golden)["d"].id.tolist() == ["Ann", "Bob"]
