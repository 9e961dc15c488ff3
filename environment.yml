# R for the live tests. The cases of BACprior, bacr, cobalt, coxphf and WeightIt are replayed unless you add them from CRAN.
name: covadjust-r
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - r-base=4.5
  - rpy2>=3.6.2
  - r-logistf
  - r-bit64
  - r-boot
  - r-broom
  - r-car
  - r-dbarts
  - r-dplyr
  - r-emmeans
  - r-estimatr
  - r-fixest
  - r-forcats
  - r-geepack
  - r-haven
  - r-knitr
  - r-lme4
  - r-lmtest
  - r-lubridate
  - r-marginaleffects
  - r-matchit
  - r-mcmc
  - r-mice
  - r-nnet
  - r-readr
  - r-rms
  - r-rstanarm
  - r-sandwich
  - r-survey
  - r-survival
  - r-tmle
