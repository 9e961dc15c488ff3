"""A sample. tests/statistical runs many more."""

import fuzz


def test_mutated_formulas_give_a_design_or_our_error():
    assert fuzz.formulas(3000) > 300


def test_mutated_golden_files_open_or_give_our_error(tmp_path):
    assert fuzz.golden_files(250, tmp_path) > 20
