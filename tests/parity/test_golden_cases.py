import pytest

from covadjust.parity.case import GOLDEN
from covadjust.parity.cases import all_cases


@pytest.mark.parametrize("case", all_cases(), ids=lambda case: case.name)
def test_we_agree_with_the_golden_file(case):
    case.check().assert_ok()


def test_every_golden_file_belongs_to_one_case():
    files = [path.relative_to(GOLDEN).as_posix() for path in GOLDEN.rglob("*.json")]
    assert sorted(files) == sorted(f"{case.name}.json" for case in all_cases())
    assert len(files) >= 150
