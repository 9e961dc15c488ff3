import stress


def test_hard_problems_agree_with_r_or_r_is_shown_wrong(r):
    """A sample. tests/statistical runs 5,000."""
    assert stress.tally(r, range(150))["glm", stress.AGREE] > 30
