# The functions of other packages that a formula may call. A package is loaded only if its function is used.

delayedAssign("if_else", dplyr::if_else)
delayedAssign("case_when", dplyr::case_when)
delayedAssign("rcs", rms::rcs)
