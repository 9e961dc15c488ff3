# R for the live tests. BACprior and bacr are on CRAN only, so their cases are replayed unless you add them.
name: covadjust-r
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - r-base=4.5
  - rpy2>=3.6.2
  - r-logistf
  - r-boot
  - r-dbarts
  - r-dplyr
  - r-haven
  - r-marginaleffects
  - r-mcmc
  - r-mice
  - r-nnet
  - r-rms
  - r-rstanarm
  - r-sandwich
  - r-survey
  - r-tmle
