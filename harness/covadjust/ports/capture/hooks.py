"""Watch the libraries' fitting and testing functions, by wrapping each as its module is imported."""

import functools
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from types import FrameType, FunctionType, ModuleType
from typing import Any

import covadjust

_OURS_THAT_FIT_NOTHING = {name for name in covadjust.__all__ if name.startswith(("load_", "compare", "read"))}
_OURS_THAT_FIT_NOTHING |= {"run_r", "register", "check_script", "port_script", "cross_validate", "survey", "impute"}
_OUR_METHODS = {"robust", "with_df", "log_rank", "proportional_hazards"}
_SCIPY_TESTS = """
    ttest_1samp ttest_ind ttest_ind_from_stats ttest_rel f_oneway alexandergovern tukey_hsd chisquare power_divergence
    chi2_contingency fisher_exact barnard_exact boschloo_exact binomtest poisson_means_test mannwhitneyu ranksums
    wilcoxon kruskal friedmanchisquare brunnermunzel median_test mood ansari pearsonr spearmanr kendalltau
    pointbiserialr linregress shapiro normaltest jarque_bera kstest ks_1samp ks_2samp cramervonmises bartlett levene
    fligner logrank dunnett anderson_ksamp cramervonmises_2samp epps_singleton_2samp page_trend_test skewtest
    kurtosistest quantile_test bws_test somersd combine_pvalues permutation_test monte_carlo_test
"""
_STATSMODELS = """
    fit fit_regularized fit_constrained get_robustcov_results get_margeff get_prediction t_test f_test wald_test
    wald_test_terms mv_test compare_lr_test compare_f_test test_nominal_association test_null_odds test_equal_odds
    anova_lm anova_oneway survdiff SurvfuncRight proportions_ztest proportions_chisquare test_proportions_2indep ztest
    ttest_ind mcnemar cochrans_q het_breuschpagan het_white lilliefors jarque_bera pairwise_tukeyhsd
"""
_LIFELINES = "fit logrank_test multivariate_logrank_test pairwise_logrank_test proportional_hazard_test"

# By the start of a module's name: the functions, methods and classes in it that make results.
_WATCHED = {
    "statsmodels.": set(_STATSMODELS.split()),
    "scipy.stats.": set(_SCIPY_TESTS.split()),
    "lifelines.": set(_LIFELINES.split()),
    "sklearn.linear_model.": {"fit"},
    "firthmodels.": {"fit"},
    "linearmodels.": {"fit"},
    "pyfixest.estimation.": {"feols", "fepois", "feglm", "vcov"},
    "covadjust.": {*covadjust.__all__, *_OUR_METHODS} - _OURS_THAT_FIT_NOTHING,
}
# These open files in compiled code.
_WRITERS = {"write_csv", "write_parquet", "write_excel", "write_ipc", "write_table"}
_READERS = {"read_table", "read_parquet", "scan_parquet"}
_LIBRARIES = ("statsmodels", "scipy", "lifelines", "sklearn", "firthmodels", "linearmodels", "pyfixest", "covadjust")
_PLOTTERS = ("seaborn", "plotnine", "pandas.core.nanops")


@dataclass(frozen=True)
class WatchedCall:
    """A call that has returned. For a method, `arguments` starts with its object."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    options: dict[str, Any]


def _is_users(frame: FrameType) -> bool:
    """What the libraries call for their own ends is not the user's. A pipeline only passes the user's call on."""
    module = frame.f_globals.get("__name__", "")
    is_library = module.partition(".")[0] in _LIBRARIES or module.startswith(_PLOTTERS)
    return not is_library or module == "sklearn.pipeline"


def loaded_versions() -> dict[str, str]:
    """Of Python, and of the libraries that have been imported."""
    loaded = [name for name in ("numpy", "pandas", "polars", *_LIBRARIES) if name in sys.modules]
    versions = {name: str(getattr(sys.modules[name], "__version__", "")) for name in loaded}
    return {"Python": sys.version.split()[0], **versions}


class Watcher:
    """An entry of `sys.meta_path`. It finds nothing of its own, and only learns when a module has run."""

    def __init__(
        self,
        on_return: Callable[[Any, WatchedCall, FrameType], None],
        on_write: Callable[[Any], None],
        on_read: Callable[[Any], None],
    ) -> None:
        self.on_return = on_return
        self.on_write = on_write
        self.on_read = on_read

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        """The usual spec, whose loader then wraps the module's functions."""
        wanted = next((names for start, names in _WATCHED.items() if name.startswith(start)), None)
        if name in ("polars.dataframe.frame", "polars.io.parquet.functions", "pyarrow.parquet.core"):
            wanted = _WRITERS | _READERS
        spec = PathFinder.find_spec(name, path, target) if wanted else None
        if spec is None or spec.loader is None:
            return None
        run_module = spec.loader.exec_module

        def run_and_watch(module: ModuleType) -> None:
            del spec.loader.exec_module  # type: ignore[union-attr]
            run_module(module)
            self._watch(module, wanted or set())

        spec.loader.exec_module = run_and_watch  # type: ignore[method-assign]
        return spec

    def _watch(self, module: ModuleType, wanted: set[str]) -> None:
        for name, member in list(vars(module).items()):
            if not isinstance(member, FunctionType | type) or member.__module__ != module.__name__:
                continue
            if isinstance(member, FunctionType):
                if name in wanted:
                    setattr(module, name, self._wrapped(member))
                continue
            methods = wanted | {"__init__"} if name == "SurvfuncRight" else wanted
            for method in methods & vars(member).keys():
                if isinstance(vars(member)[method], FunctionType):
                    setattr(member, method, self._wrapped(vars(member)[method]))

    def _wrapped(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def watched(*arguments: Any, **options: Any) -> Any:
            if function.__name__ in _WRITERS | _READERS:
                note = self.on_write if function.__name__ in _WRITERS else self.on_read
                for argument in (*arguments, *options.values()):
                    note(argument)
                return function(*arguments, **options)
            if type(options.get("context")) is int:  # pyfixest counts frames up from its caller, and this is one more
                options["context"] += 1
            result = function(*arguments, **options)
            caller = sys._getframe(1)
            if _is_users(caller):
                made = arguments[0] if function.__name__ == "__init__" else result
                self.on_return(made, WatchedCall(function, arguments, options), caller)
            return result

        return watched
