"""Choosing covariates: stepwise selection and the BAC posterior."""
