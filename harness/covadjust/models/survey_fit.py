"""What a regression's errors, tests and limits become under a survey's design."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from covadjust.errors import InputError
from covadjust.models.student import StudentTests
from covadjust.models.wald import WaldTests, hotelling_test
from covadjust.survey_design import SurveyDesign


def refuse_robust() -> InputError:
    """For a fit to a survey."""
    return InputError("The errors already follow the survey's design. Leave out robust and cluster.")


class SurveyErrors(StudentTests, WaldTests):
    """For a fit whose covariance is the design's. It has no likelihood, and its limits are Student's."""

    if TYPE_CHECKING:  # the fit that it is mixed into has these

        def cov_params(self) -> pd.DataFrame: ...

    @property
    def survey(self) -> SurveyDesign:
        """The design of the rows used."""
        assert self.design.survey is not None
        return self.design.survey

    @property
    def df_resid(self) -> int:
        """The degrees of freedom of the tests and limits: the design's clusters less its strata."""
        return self._given_df or self.survey.degrees_of_freedom

    @property
    def wald_df(self) -> int | None:
        """The degrees of freedom of the Wald tests."""
        return self.df_resid

    @property
    def llf(self) -> float:
        """NaN, since weighted rows give no likelihood."""
        return np.nan

    def robust(self, *args: Any, **options: Any) -> Any:
        raise refuse_robust()

    def _errors_note(self) -> str:
        return f"Errors are linearised, with t tests and limits on {self.df_resid:,} degrees of freedom."

    def _joint_test(self, positions: list[int]) -> tuple[float, float]:
        covariance = self.cov_params().to_numpy()[np.ix_(positions, positions)]
        return hotelling_test(self.params.to_numpy()[positions], covariance, self.df_resid)
