"""Multiple imputation by chained ridge regressions, for `estimate` and `forecast` alike."""
